/* The CPU profile: chooses an engine, and accounts for the time that no sample comes for. */
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/budget.h"
#include "profilers/cpu_advance.h"
#include "profilers/cpu_engine.h"
#include "profilers/sampler.h"
#include "profilers/sampling.h"
#include "support/status.h"

#include <pthread.h>

/* In the order of preference. */
static const struct {
    const char *name;
    const struct cpu_engine_ops *ops;
} engines[] = {
    [CPU_ENGINE_PERF] = {"perf", &cpu_perf},
    [CPU_ENGINE_CTIMER] = {"ctimer", &cpu_ctimer},
    [CPU_ENGINE_ITIMER] = {"itimer", &cpu_itimer},
};

#define UNSAMPLED "[unsampled]"
/* A thread that is this far behind is not being reached. */
#define OVERDUE_NS (200 * JP_NANOS_PER_MILLI)
/* By chance alone, one wait for a sample in 55 is longer than this many spacings. */
#define COVERED_SPACINGS 4

/* Guards what follows against the thread that watches the signals. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct cpu_engine_ops *engine; /* NULL while stopped. */
static const char *engine_name = "off";     /* Outlasts a stop, for the final status. */
static enum cpu_engine wanted;
static enum origin {
    FROM_BIRTH,
    FROM_NOW,
    FROM_FORMER_ACCOUNT /* The engine only starts anew, and what was owed still is. */
} counts;
static int64_t process_cpu_at_start;

static void add_without_stack(const char *marker, const char *thread, int64_t weight)
{
    if (weight > 0)
        recorder_add_marker(&sampler.cpu, marker,
                            (struct sample){.thread = thread, .weight = weight, .count = 1});
}

/* Records what had fallen due when the thread's clock read `cpu`. */
static void settle(struct thread *thread, int64_t cpu, const char *marker)
{
    if (cpu <= thread->cpu_paid)
        return;
    sampler_draw_due(thread, thread->cpu_paid);
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    add_without_stack(marker, name, sampler_take_cpu(thread, cpu, INT64_MAX));
}

static int64_t cpu_of(const struct thread *thread)
{
    return jp_clock_nanos(thread_cpu_clock(thread->tid));
}

static bool can_be_sampled(const struct thread *thread)
{
    return !engine->follows_ticks || thread->cpu_timer >= 0;
}

/* The time since a thread's last chance of a sample, which the advances of all threads cover. */
static int64_t covered_by_advances(void)
{
    return COVERED_SPACINGS * sampler.spacing;
}

static void on_leaving(struct thread *thread)
{
    settle(thread, cpu_of(thread) - (can_be_sampled(thread) ? covered_by_advances() : 0),
           UNSAMPLED);
}

static void on_added(struct thread *thread, bool is_new)
{
    const int64_t cpu = JP_MAX(cpu_of(thread), 0);
    const int64_t origin = is_new || counts == FROM_BIRTH ? 0 : cpu;
    thread->cpu_timer = -1;
    if (is_new || counts != FROM_FORMER_ACCOUNT)
        thread->cpu_carried = 0;
    else if (cpu > 0)
        thread->cpu_carried += cpu - thread->cpu_paid;
    thread->cpu_paid = origin;
    if (cpu - origin <= sampler.tick) {
        cpu_advance_start(thread, origin);
        thread->cpu_due = CPU_DUE_UNDRAWN;
    } else {
        cpu_advance_start(thread, cpu);
        thread->cpu_due = origin + sampler_draw_phase();
        settle(thread, cpu, is_new ? UNSAMPLED : "[jvm_start]");
    }
    if (engine->add)
        engine->add(thread);
}

static void on_removed(struct thread *thread)
{
    on_leaving(thread);
    thread->cpu_due = INT64_MAX;
    if (engine->remove)
        engine->remove(thread);
}

static void add_up_unpaid(struct thread *thread, void *total)
{
    const int64_t cpu = cpu_of(thread);
    if (cpu < 0)
        return;
    const int64_t overdue = sampler.cpu_period + JP_MAX(OVERDUE_NS, covered_by_advances());
    if (!can_be_sampled(thread) || cpu - thread->cpu_paid > overdue)
        settle(thread, cpu, UNSAMPLED);
    *(int64_t *)total += cpu - thread->cpu_paid + thread->cpu_carried;
}

static int64_t process_cpu(void)
{
    return jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID) - process_cpu_at_start;
}

static void pay_up_to(int64_t total, int64_t period)
{
    const int64_t remainder = JP_MAX(total - sampler.cpu_paid, 0) / period * period;
    sampler.cpu_paid += remainder;
    add_without_stack(UNSAMPLED, "[ended]", remainder);
}

/*
 * A thread's clock ends with the thread, but the process's clock keeps that time: the work of
 * exiting, and the whole lives of native threads that no scan saw. The readings are in such an
 * order that time used meanwhile makes the remainder smaller.
 */
static void reconcile(void)
{
    const int64_t used = process_cpu();
    threads_scan();
    int64_t unpaid = 0;
    threads_visit(add_up_unpaid, &unpaid);
    pay_up_to(used - unpaid, sampler.cpu_period);
}

/* Tries the engine that was asked for, and then the others. */
static bool choose_engine(int64_t period)
{
    const size_t count = JP_COUNT(engines) - CPU_ENGINE_PERF;
    const size_t first = wanted == CPU_ENGINE_AUTO ? CPU_ENGINE_PERF : wanted;
    const char *first_obstacle = NULL;
    cpu_perf_insist(wanted == CPU_ENGINE_PERF);
    for (size_t i = 0; i < count && !engine; i++) {
        const size_t index = CPU_ENGINE_PERF + (first - CPU_ENGINE_PERF + i) % count;
        const char *obstacle = engines[index].ops->start(period);
        if (i == 0)
            first_obstacle = obstacle;
        if (!obstacle) {
            engine = engines[index].ops;
            engine_name = engines[index].name;
        }
    }

    if (!engine)
        status_off("cpu", "%s, and no other engine works", first_obstacle);
    else if (engine != &cpu_perf && first == CPU_ENGINE_PERF)
        status_off("kernelFrames", "%s", first_obstacle);
    else if (engine != &cpu_perf)
        status_off("kernelFrames", "only cpu_engine=perf gives them");
    if (first_obstacle && wanted != CPU_ENGINE_AUTO)
        status_warn("cpu_engine=%s does not work here (%s); %s", engines[first].name,
                    first_obstacle, engine ? "using another" : "CPU is not sampled");
    return engine != NULL;
}

static void begin(int64_t period, enum origin origin)
{
    static const struct thread_observer observer = {on_added, on_leaving, on_removed};
    engine_name = "off";
    if (!choose_engine(period))
        return;
    status_on("cpu");
    counts = origin;
    if (origin != FROM_FORMER_ACCOUNT)
        sampler.cpu_paid = 0;
    sampler.cpu_period = period;
    sampler.follows_ticks = engine->follows_ticks;
    sampler.spacing = engine->follows_ticks ? sampler.tick : JP_MAX(period, sampler.tick);
    threads_observe(&observer);
    if (origin == FROM_NOW)
        process_cpu_at_start = jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID);
}

static void stop_engine(void)
{
    engine->stop();
    engine = NULL;
    sampler.cpu_period = 0;
}

static void end(void)
{
    if (!engine)
        return;
    reconcile();
    threads_observe(NULL);
    /* No sample will come for what living threads still owe, and there may be thousands. */
    pay_up_to(process_cpu(), sampler.cpu_period);
    stop_engine();
}

/* Closing the accounts instead would add a rounding error to each thread's total every time. */
static void restart(int64_t period)
{
    threads_observe(NULL);
    stop_engine();
    begin(period, FROM_FORMER_ACCOUNT);
    if (!engine)
        pay_up_to(process_cpu(), period);
}

/* Whoever holds the lock may be the one who is scanning, and the next scan comes soon. */
static void watch_signals(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    sampler_keep_signal();
    if (engine && !engine->has_signal())
        restart(sampler.cpu_period);
    pthread_mutex_unlock(&lock);
}

static void stop(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    end();
    pthread_mutex_unlock(&lock);
}

static void start(JNIEnv *jni, const struct options *options)
{
    static bool started_before;
    threads_after_scan(watch_signals);
    pthread_mutex_lock(&lock);
    end();
    engine_name = "off";
    status_on("kernelFrames");
    wanted = options->cpu_engine;
    if (options->cpu_ns && recorder_start(&sampler.cpu, options, options->cpu_ns) &&
        sampler_start(jni, "cpu"))
        begin(options->cpu_ns, started_before || jvm_was_attached() ? FROM_NOW : FROM_BIRTH);
    started_before = true;
    pthread_mutex_unlock(&lock);
}

static void follow_budget(void)
{
    const int64_t period = sampler.cpu.period * budget_factor(THIN_CPU);
    pthread_mutex_lock(&lock);
    if (engine && period != sampler.cpu_period)
        restart(period);
    pthread_mutex_unlock(&lock);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    pthread_mutex_lock(&lock);
    if (engine)
        reconcile();
    pthread_mutex_unlock(&lock);
    recorder_drain(&sampler.cpu, jni, window, sink);
}

static void describe(json_t *status)
{
    pthread_mutex_lock(&lock);
    const bool only_timers = engine_name == engines[CPU_ENGINE_PERF].name && !cpu_perf_works();
    json_object_set_new(status, "cpuEngine", json_string(only_timers ? "ctimer" : engine_name));
    pthread_mutex_unlock(&lock);
}

const struct profiler cpu_profiler = {
    .name = "cpu",
    .load = sampler_load,
    .start = start,
    .drain = drain,
    .tick = follow_budget,
    .describe = describe,
    .stop = stop,
};
