#include "runtime/fatal_paths.h"

#include "jvm/exit_hooks.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "settings/snapshot.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BEFORE_COMMAND "#   Executing "
#define ANY_THREAD (-1)

struct fatal_paths fatal_paths;

static struct notice notice;

static pid_t own_tid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

/* Not in a child that was forked and has not called exec. */
static bool is_watched(void)
{
    return fatal_paths.is_on && getpid() == fatal_paths.pid;
}

/* False once the deadline has passed. */
static bool nap_before(int64_t deadline)
{
    const int64_t left_ns = deadline - jp_monotonic_nanos();
    const struct timespec pause = jp_timespec(JP_MIN(left_ns, JP_NANOS_PER_MILLI));
    if (left_ns > 0)
        syscall(SYS_nanosleep, &pause, NULL);
    return left_ns > 0;
}

bool fatal_paths_yield(void)
{
    const pid_t first = fatal_paths.ending_tid;
    const int64_t deadline = jp_monotonic_nanos() + settings_flush_timeout_ns();
    while (first > 0 && first != own_tid() && nap_before(deadline))
        continue;
    return first != 0;
}

/* Returns the failure to fill in and to submit, or NULL if there is to be no report. */
static struct failure *claim(enum failure_step step, bool is_certain)
{
    if (!is_watched())
        return NULL;
    pid_t none = 0;
    if (is_certain ? !atomic_compare_exchange_strong(&fatal_paths.ending_tid, &none, own_tid())
                   : fatal_paths.ending_tid != 0) {
        fatal_paths_yield();
        return NULL;
    }

    if (!exit_signals.has_thread)
        return NULL;

    const int64_t deadline = jp_monotonic_nanos() + settings_flush_timeout_ns();
    for (enum failure_state expected = FAILURE_FREE;
         !atomic_compare_exchange_strong(&fatal_paths.state, &expected, FAILURE_FILLING);
         expected = FAILURE_FREE)
        if (!nap_before(deadline))
            return NULL;

    struct failure *failure = &fatal_paths.failure;
    memset(failure, 0, sizeof(*failure));
    failure->step = step;
    failure->is_certain = is_certain;
    failure->tid = own_tid();
    failure->deadline = deadline;
    return failure;
}

static void submit(const struct failure *failure)
{
    const int64_t deadline = failure->deadline;
    const uint32_t reports = fatal_paths.reports;
    fatal_paths.state = FAILURE_WAITING;
    exit_hooks_ask_for_service();
    while (fatal_paths.reports == reports && nap_before(deadline))
        continue;
}

static void report(enum failure_step step, bool is_certain, int exit_status)
{
    const int former_errno = errno;
    struct failure *failure = claim(step, is_certain);
    if (failure) {
        failure->exit_status = exit_status;
        failure->notice.kind = notice.kind;
        failure->notice.tid = notice.tid;
        memcpy(failure->notice.text, notice.text, notice.size);
        getcontext(&failure->context);
        submit(failure);
    }
    errno = former_errno;
}

static bool begins_with(const char *text, size_t size, const char *words)
{
    return size >= strlen(words) && memcmp(text, words, strlen(words)) == 0;
}

/* Returns the size of the opening words, or 0. */
static size_t open_notice(const char *text, size_t size)
{
    static const struct {
        const char *words;
        enum notice_kind kind;
    } openings[] = {
        {"Terminating due to java.lang.OutOfMemoryError: ", NOTICE_ERROR_ENDS_JVM},
        {"Aborting due to java.lang.OutOfMemoryError: ", NOTICE_ERROR_ENDS_JVM},
        {"# java.lang.OutOfMemoryError: ", NOTICE_ERROR_RUNS_HOOK},
        {"# A fatal error has been detected by the Java Runtime Environment:", NOTICE_CRASH},
        {"# There is insufficient memory for the Java Runtime Environment to continue.",
         NOTICE_NO_NATIVE_MEMORY},
    };
    for (size_t i = 0; i < JP_COUNT(openings); i++) {
        enum notice_kind former = notice.kind;
        if (begins_with(text, size, openings[i].words) &&
            (former == NOTICE_NONE || former == NOTICE_ERROR_RUNS_HOOK) &&
            atomic_compare_exchange_strong(&notice.kind, &former, openings[i].kind)) {
            notice.size = 0;
            notice.tid = own_tid();
            return strlen(openings[i].words);
        }
    }
    return 0;
}

static void listen_to(const char *text, size_t size)
{
    const size_t opening = open_notice(text, size);
    enum notice_kind kind = notice.kind;
    if (kind == NOTICE_NONE || notice.tid != own_tid())
        return;
    if (!begins_with(text, size, BEFORE_COMMAND)) {
        const size_t held = notice.size;
        const size_t added = JP_MIN(size - opening, NOTICE_SIZE - 1 - held);
        memcpy(notice.text + held, text + opening, added);
        notice.size = held + added;
    } else if (kind != NOTICE_ERROR_RUNS_HOOK || fatal_paths.error_ends_jvm) {
        report(FAILURE_COMMAND, true, 0);
        /* Another thread may end the JVM after the command, and must not wait for this one. */
        pid_t own = own_tid();
        atomic_compare_exchange_strong(&fatal_paths.ending_tid, &own, ANY_THREAD);
    } else {
        report(FAILURE_COMMAND, false, 0);
        atomic_compare_exchange_strong(&notice.kind, &kind, NOTICE_NONE);
    }
}

ssize_t fatal_on_write(int fd, const void *bytes, size_t size)
{
    if (fd == STDOUT_FILENO || fd == STDERR_FILENO)
        listen_to(bytes, size);
    return write(fd, bytes, size);
}

void fatal_on_exit(int status)
{
    report(FAILURE_EXIT, true, status);
    exit(status);
}

void fatal_on_immediate_exit(int status)
{
    report(FAILURE_EXIT, true, status);
    _exit(status);
}

void fatal_on_abort(void)
{
    report(FAILURE_ABORT, true, 0);
    abort();
}

/* The signal stays blocked until the handler returns, so a core dump shows the place of abort(). */
void fatal_on_signal(int signo, siginfo_t *info, void *context)
{
    const int interrupted_errno = errno;
    /* A later handler may call the one that it replaced. It has then taken over the decision. */
    struct sigaction current;
    const bool decides =
        sigaction(signo, NULL, &current) == 0 && current.sa_sigaction == fatal_on_signal;
    struct failure *failure = claim(FAILURE_SIGABRT, decides);
    if (failure) {
        failure->was_sent = info && info->si_pid != fatal_paths.pid;
        if (context)
            failure->context.uc_mcontext = ((const ucontext_t *)context)->uc_mcontext;
        submit(failure);
    }
    if (decides)
        exit_raise(signo);
    errno = interrupted_errno;
}
