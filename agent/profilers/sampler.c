#include "profilers/sampler.h"

#include "jvmpulse/clock.h"
#include "profilers/timer_quota.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint64_t timer_count;
static uint64_t timer_limit;

void sampler_load(const struct options *options)
{
    threads_load();

    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    sampler.tick = tick.tv_nsec;
    /* Each timer counts as a queued signal, and the application needs some too. */
    struct rlimit signals = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_SIGPENDING, &signals);
    timer_limit = signals.rlim_cur / 2;
}

bool sampler_has_signal(int signo)
{
    struct sigaction current;
    return sigaction(signo, NULL, &current) == 0 && current.sa_sigaction == sampler_on_signal;
}

/*
 * A library written in Go runs on stacks too small for any handler. Its runtime sets SA_ONSTACK on
 * the handlers that it finds, and on its own for these signals; one that comes later must follow.
 */
static int signal_stack_flag(void)
{
    struct sigaction urgent = {0};
    struct sigaction broken_pipe = {0};
    sigaction(SIGURG, NULL, &urgent);
    sigaction(SIGPIPE, NULL, &broken_pipe);
    return (urgent.sa_flags | broken_pipe.sa_flags) & SA_ONSTACK;
}

bool sampler_claim_signal(int signo)
{
    struct sigaction current;
    if (sigaction(signo, NULL, &current) != 0 || current.sa_handler != SIG_DFL)
        return sampler_has_signal(signo);

    /* AsyncGetCallTrace must not be entered twice, so other profilers' signals wait. */
    struct sigaction action = {.sa_sigaction = sampler_on_signal,
                               .sa_flags = SA_SIGINFO | SA_RESTART | signal_stack_flag()};
    sigfillset(&action.sa_mask);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
    for (size_t i = 0; i < JP_COUNT(faults); i++)
        sigdelset(&action.sa_mask, faults[i]);
    return sigaction(signo, &action, NULL) == 0;
}

static int choose_signal(void)
{
    if (sampler_claim_signal(SAMPLING_SIGNAL))
        return SAMPLING_SIGNAL;
    for (int signo = (SIGRTMIN + SIGRTMAX) / 2; signo > SIGRTMIN; signo--)
        if (sampler_claim_signal(signo))
            return signo;
    return 0;
}

static bool install_handler(void)
{
    sampler.signal = choose_signal();
    return sampler.signal != 0;
}

void sampler_keep_signal(void)
{
    const int former = sampler.signal;
    if (!former || sampler_has_signal(former))
        return;
    status_warn("the application has taken signal %d, which was used for sampling; %s", former,
                install_handler() ? "moving to another" : "no other is free");
}

static bool reserve_buffers(void)
{
    const size_t bytes = sizeof(struct frame) * SAMPLER_BUFFERS * SAMPLER_BUFFER_FRAMES;
    void *buffers = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (buffers == MAP_FAILED)
        return false;
    madvise(buffers, bytes, MADV_NOHUGEPAGE);
    sampler.buffers = buffers;
    return true;
}

bool sampler_start(JNIEnv *jni, const char *kind)
{
    const char *failure = NULL;
    if (!threads_start(jni))
        failure = "this JVM's threads cannot be followed";
    else if (!sampler.buffers && !reserve_buffers())
        failure = "no memory for stack buffers";
    else if (!sampler.signal && !install_handler())
        failure = "every signal that it could use is taken";

    if (failure) {
        status_off(kind, "%s", failure);
        return false;
    }
    return true;
}

/* System calls, because older C libraries keep these in librt and hide the thread id's field. */
int sampler_timer_create(pid_t tid)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = sampler.signal};
    event._sigev_un._tid = tid;
    int timer = 0;
    int error = EAGAIN;
    if (timer_count++ < timer_limit && timer_quota_take()) {
        if (syscall(SYS_timer_create, thread_cpu_clock(tid), &event, &timer) == 0)
            return timer;
        error = errno;
    }
    timer_count--;
    return -error;
}

void sampler_timer_delete(int timer)
{
    syscall(SYS_timer_delete, timer);
    timer_quota_return();
    timer_count--;
}
