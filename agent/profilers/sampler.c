#include "profilers/sampler.h"

#include "hotspot/stack_chunks.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Each timer counts as a queued signal against RLIMIT_SIGPENDING, and all processes of a user share
 * that count. Agents make no timer that would bring it above half of the limit.
 *
 * Reading the count takes too long to do for each thread. So one reading grants a small part of the
 * room that is left, and only for a short time, since other agents may be using the same room.
 */
#define PARTS_OF_ROOM 32
#define MOST_GRANTED 256
#define GRANT_NS (100 * JP_NANOS_PER_MILLI)

static _Atomic uint64_t timer_count;
static uint64_t
    timer_limit; /* For this process alone, in case the kernel hides the user's count. */

static pthread_mutex_t quota_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    int64_t granted;
    bool is_full;
    int64_t expiry;
} quota;

bool sampler_has_signal(int signo)
{
    struct sigaction current;
    return sigaction(signo, NULL, &current) == 0 && current.sa_sigaction == sampler_on_signal;
}

/*
 * A library written in Go runs on stacks too small for any handler, so its runtime adds SA_ONSTACK
 * to the handlers that exist when it loads. A handler that is installed later must set the flag
 * itself. Go's own handlers of SIGURG and SIGPIPE show whether that is needed.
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

bool sampler_prepare(JNIEnv *jni, const char *kind)
{
    const char *failure = NULL;
    if (!threads_start(jni))
        failure = "this JVM's threads cannot be followed";
    else if (!sampler.buffers && !reserve_buffers())
        failure = "no memory for stack buffers";

    if (failure)
        status_off(kind, "%s", failure);
    return !failure;
}

bool sampler_start(JNIEnv *jni, const char *kind)
{
    if (!sampler_prepare(jni, kind))
        return false;
    if (sampler.signal || install_handler())
        return true;
    status_off(kind, "every signal that it could use is taken");
    return false;
}

/* What is left of half the limit, from the line "SigQ: used/limit". */
static int64_t read_timer_room(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return INT64_MAX;
    uint64_t used = 0;
    uint64_t limit = 0;
    char line[128];
    while (!limit && fgets(line, sizeof(line), status)) {
        char *rest = line;
        if (strncmp(line, "SigQ:", strlen("SigQ:")) == 0)
            used = strtoumax(line + strlen("SigQ:"), &rest, 10);
        if (rest != line && *rest == '/')
            limit = strtoumax(rest + 1, NULL, 10);
    }
    (void)fclose(status);
    return limit ? (int64_t)(limit / 2 - JP_MIN(used, limit / 2)) : INT64_MAX;
}

/* Whether one more timer may be made. */
static bool timer_quota_take(void)
{
    pthread_mutex_lock(&quota_lock);
    const int64_t now = jp_monotonic_nanos();
    if (now >= quota.expiry || (quota.granted == 0 && !quota.is_full)) {
        const int64_t room = read_timer_room();
        quota.is_full = room == 0;
        quota.granted = quota.is_full ? 0 : JP_MIN(room / PARTS_OF_ROOM + 1, MOST_GRANTED);
        quota.expiry = now + GRANT_NS;
    }
    const bool is_taken = quota.granted > 0;
    quota.granted -= is_taken;
    pthread_mutex_unlock(&quota_lock);
    return is_taken;
}

/* Lets the next thread have a deleted timer's place at once. */
static void timer_quota_return(void)
{
    pthread_mutex_lock(&quota_lock);
    quota.granted += quota.granted < MOST_GRANTED;
    quota.is_full = false;
    pthread_mutex_unlock(&quota_lock);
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

static void load(const struct options *options)
{
    walker_load(options->exact_positions);
    threads_load();

    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    sampler.tick = tick.tv_nsec;

    struct rlimit signals = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_SIGPENDING, &signals);
    timer_limit = signals.rlim_cur / 2;
}

static void start(JNIEnv *jni, const struct options *options)
{
    walker_start(jni, options->walker,
                 options->cpu_ns || options->wall_ns || options->native_bytes);
}

static void describe(json_t *status)
{
    json_object_set_new(status, "walker", json_string(walker.uses_tables ? "vm" : "agct"));
    json_object_set_new(status, "walks", json_integer((json_int_t)walker.walks));
    json_object_set_new(status, "brokenWalks", json_integer((json_int_t)walker.broken_walks));
    if (jvm_own_jni()) /* Not for the report of a crash, in which the JVM takes its signals back. */
        walker_report_guard();
}

static void tick(void)
{
    samples_lock();
    walker_tick();
    samples_unlock();
    if (walker.uses_tables)
        stack_chunks_prepare();
}

const struct profiler sampler_profiler = {
    .name = "sampler",
    .enters_jvm = true,
    .load = load,
    .start = start,
    .tick = tick,
    .describe = describe,
};
