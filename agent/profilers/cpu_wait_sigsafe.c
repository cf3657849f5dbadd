#include "profilers/cpu_wait.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "support/chance.h"

/* A shorter wait is rounded at random, or nearly every stack would have a twin with the leaf. */
#define SHORTEST_WAIT_NS JP_NANOS_PER_MILLI
#define LONGEST_EXCESS_NS JP_NANOS_PER_SECOND

/* By slot, as of the last call. The thread's handler and the wall thread may both write it. */
static struct split {
    _Atomic uint32_t serial;
    _Atomic int64_t cpu_ns;
    _Atomic int64_t delay_ns;
    _Atomic int64_t excess_ns; /* By which its running time so far has exceeded its CPU time. */
} splits[THREADS_MAX];

static int64_t next_number(const char **at)
{
    int64_t number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = number * 10 + (**at - '0');
    *at += **at == ' ';
    return number;
}

/* The third number counts the thread's turns on a core. A kernel that keeps no figures has 0. */
bool schedstat_read(pid_t tid, struct schedstat *stat)
{
    char text[64];
    const char *at = text;
    if (!thread_read_file(tid, "schedstat", text, sizeof(text)))
        return false;
    stat->cpu_ns = next_number(&at);
    stat->delay_ns = next_number(&at);
    return next_number(&at) > 0;
}

/*
 * The rounds only sample the runnable time, so it is split in the ratio of the kernel's two clocks.
 * But the run delay includes the wait after each wake-up, which the rounds take for part of the
 * sleep. So that this is not taken from the code's time, the code keeps at least its CPU time.
 */
int64_t cpu_wait_within(const struct thread *thread, int64_t runnable_ns)
{
    static _Atomic uint64_t draws;
    struct split *split = &splits[thread_slot(thread)];
    struct schedstat now;
    if (runnable_ns <= 0 || !schedstat_read(thread->tid, &now))
        return 0;
    if (atomic_exchange(&split->serial, thread->serial) != thread->serial)
        split->cpu_ns = split->delay_ns = split->excess_ns = 0;
    const int64_t cpu = now.cpu_ns - atomic_exchange(&split->cpu_ns, now.cpu_ns);
    const int64_t delay = now.delay_ns - atomic_exchange(&split->delay_ns, now.delay_ns);
    if (cpu < 0 || delay <= 0)
        return 0;

    const int64_t by_ratio = (int64_t)((double)runnable_ns * (double)delay / (double)(cpu + delay));
    const int64_t beyond_cpu = runnable_ns - cpu + split->excess_ns;
    const int64_t wait = JP_MAX(0, JP_MIN(by_ratio, beyond_cpu));
    split->excess_ns = JP_MAX(0, JP_MIN(beyond_cpu - wait, LONGEST_EXCESS_NS));
    return (int64_t)chance_thin(&draws, wait, JP_MIN(SHORTEST_WAIT_NS, runnable_ns));
}
