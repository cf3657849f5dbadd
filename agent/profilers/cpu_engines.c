#include "profilers/cpu_engines.h"

#include "jvmpulse/clock.h"
#include "profilers/perf_events.h"
#include "profilers/sampler.h"
#include "support/status.h"

#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

static int ctimer_signal;

static const char *ctimer_start(int64_t period, bool is_requested)
{
    ctimer_signal = sampler.signal;
    if (!ctimer_signal)
        return "every signal that it could use is taken";
    const int timer = sampler_timer_create(gettid());
    if (timer < 0)
        return timer == -EAGAIN ? "this user's processes hold half of RLIMIT_SIGPENDING, which "
                                  "leaves no timer for the agent"
                                : "the kernel grants no timer on a thread's CPU clock";
    sampler_timer_delete(timer);
    return NULL;
}

static void ctimer_stop(void)
{
    ctimer_signal = 0;
}

static bool ctimer_has_signal(void)
{
    return ctimer_signal == sampler.signal;
}

static void ctimer_add(struct thread *thread)
{
    const int timer = sampler_timer_create(thread->tid);
    if (timer < 0) {
        const bool has_ended = jp_clock_nanos(thread_cpu_clock(thread->tid)) < 0;
        status_dropped("cpuTimers", !has_ended);
        return;
    }
    sampler_state(thread)->cpu_timer = timer;
    /* It fires at every tick while the thread is young, however little the thread has run. */
    sampler_timer_set(timer, 0, 1, sampler.tick / 16);
}

static void ctimer_remove(struct thread *thread)
{
    const int timer = atomic_exchange(&sampler_state(thread)->cpu_timer, -1);
    if (timer >= 0)
        sampler_timer_delete(timer);
}

const struct cpu_engine_ops cpu_ctimer = {
    .start = ctimer_start,
    .stop = ctimer_stop,
    .has_signal = ctimer_has_signal,
    .add = ctimer_add,
    .remove = ctimer_remove,
    .follows_ticks = true,
};

static const char *perf_start(int64_t period, bool is_requested)
{
    const char *obstacle = ctimer_start(period, is_requested);
    if (!obstacle && !perf_events_start(period, sampler.tick, sampler.signal, is_requested))
        return "no thread could be started to open perf events";
    return obstacle;
}

static void perf_stop(void)
{
    perf_events_stop();
    ctimer_stop();
}

static void perf_remove(struct thread *thread)
{
    ctimer_remove(thread);
    perf_events_remove(thread);
}

const struct cpu_engine_ops cpu_perf = {
    .start = perf_start,
    .stop = perf_stop,
    .has_signal = ctimer_has_signal,
    .add = ctimer_add,
    .remove = perf_remove,
    .follows_ticks = true,
};

/* ITIMER_VIRTUAL runs in user mode only, so time in the kernel goes to the code that follows it. */
static const struct process_timer {
    int which;
    int signo;
} process_timers[] = {{ITIMER_PROF, SIGPROF}, {ITIMER_VIRTUAL, SIGVTALRM}};

static const struct process_timer *itimer;
static struct timeval itimer_interval;

static const char *itimer_start(int64_t period, bool is_requested)
{
    const struct timespec interval = jp_timespec(period);
    const struct timeval every = {interval.tv_sec, interval.tv_nsec / 1000};
    for (size_t i = 0; i < JP_COUNT(process_timers); i++) {
        const struct process_timer *timer = &process_timers[i];
        struct itimerval now;
        if (getitimer(timer->which, &now) != 0 || timerisset(&now.it_value) ||
            !sampler_claim_signal(timer->signo))
            continue;
        if (setitimer(timer->which, &(struct itimerval){every, every}, NULL) != 0 ||
            getitimer(timer->which, &now) != 0)
            return "the kernel refuses setitimer";
        itimer = timer;
        itimer_interval = now.it_interval;
        return NULL;
    }
    return "the timers or signals of SIGPROF and SIGVTALRM are both taken";
}

/* Whoever took the signal may have set the timer too, and must then keep it. */
static void itimer_stop(void)
{
    struct itimerval now;
    if (getitimer(itimer->which, &now) == 0 && now.it_interval.tv_sec == itimer_interval.tv_sec &&
        now.it_interval.tv_usec == itimer_interval.tv_usec)
        setitimer(itimer->which, &(struct itimerval){0}, NULL);
}

static bool itimer_has_signal(void)
{
    return sampler_has_signal(itimer->signo);
}

const struct cpu_engine_ops cpu_itimer = {
    .start = itimer_start,
    .stop = itimer_stop,
    .has_signal = itimer_has_signal,
};
