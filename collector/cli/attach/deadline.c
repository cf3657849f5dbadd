#include "cli/attach/deadline.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <poll.h>
#include <signal.h>

enum {
    POLL_MILLIS = 10
};

static int64_t started_ns;
static int64_t allowed_ns;
static volatile sig_atomic_t interrupted;

static void on_interrupt(int signo)
{
    interrupted = 1;
}

void deadline_start(int64_t timeout_ns)
{
    started_ns = jp_monotonic_nanos();
    allowed_ns = timeout_ns;
    static const int interrupts[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < JP_COUNT(interrupts); i++)
        sigaction(interrupts[i], &(struct sigaction){.sa_handler = on_interrupt}, NULL);
}

bool deadline_wait(int fd)
{
    poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_MILLIS);
    return !interrupted && jp_monotonic_nanos() - started_ns < allowed_ns;
}
