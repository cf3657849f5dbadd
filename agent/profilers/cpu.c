/* The CPU profile: chooses an engine, and accounts for the time that no sample comes for. */
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/cpu_engines.h"
#include "profilers/overhead_limit.h"
#include "profilers/perf_events.h"
#include "profilers/sampler.h"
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

/* Guards what follows against watch_signals(). It is taken before the thread registry's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct cpu_engine_ops *engine; /* NULL while stopped. */
static const char *engine_name = "off";     /* Outlasts a stop, for the final status. */
static enum cpu_engine wanted;
static enum cpu_origin origin_of_existing; /* For the threads that a starting engine finds. */
static int64_t process_cpu_at_start;

static void add_without_stack(const char *marker, const struct label_set *labels, int64_t weight)
{
    if (weight > 0)
        sample_record(
            JP_KIND_CPU,
            &(struct sample){.marker = marker, .labels = labels, .weight = weight, .count = 1});
}

/* Records, under `marker`, the thread's weight up to the reading `cpu` of its clock. */
static void record_unsampled(struct thread *thread, int64_t cpu, const char *marker)
{
    struct cpu_account *account = &sampler_state(thread)->cpu;
    sampler_draw_phase(account, cpu);
    const int64_t weight = cpu_account_take_unsampled(account, &sampler.cpu_account, cpu);
    if (weight == 0)
        return;
    struct label_set labels;
    thread_labels(thread, &labels);
    add_without_stack(marker, &labels, weight);
}

static int64_t cpu_of(const struct thread *thread)
{
    return jp_clock_nanos(thread_cpu_clock(thread->tid));
}

static bool can_be_sampled(const struct thread *thread)
{
    return !engine->follows_ticks || sampler_state(thread)->cpu_timer >= 0;
}

static void on_leaving(struct thread *thread)
{
    int64_t cpu = cpu_of(thread);
    if (can_be_sampled(thread))
        cpu = cpu_account_final_reading(&sampler.cpu_account, cpu);
    record_unsampled(thread, cpu, UNSAMPLED);
}

static void on_added(struct thread *thread, bool is_new)
{
    struct sampled_thread *state = sampler_state(thread);
    /* A thread that started in the middle of a restart must not carry over another's weight. */
    if (state->cpu_serial != thread->serial)
        cpu_account_clear(&state->cpu);
    state->cpu_serial = thread->serial;
    state->cpu_timer = -1;

    const int64_t reading = cpu_of(thread);
    const int64_t cpu = JP_MAX(reading, 0);
    if (cpu_account_open(&state->cpu, is_new ? CPU_FROM_BIRTH : origin_of_existing, cpu,
                         sampler_tick_clock(thread), sampler.tick))
        record_unsampled(thread, cpu, is_new ? UNSAMPLED : "[jvm_start]");
    if (engine->add)
        engine->add(thread);
}

static void on_removed(struct thread *thread)
{
    on_leaving(thread);
    cpu_account_close(&sampler_state(thread)->cpu);
    if (engine->remove)
        engine->remove(thread);
}

/* Also records the time of a thread that no signal reaches. */
static void add_up_pending(struct thread *thread, void *total)
{
    const struct cpu_account *account = &sampler_state(thread)->cpu;
    const int64_t cpu = cpu_of(thread);
    if (cpu < 0)
        return;
    if (!can_be_sampled(thread) || cpu_account_is_overdue(account, &sampler.cpu_account, cpu))
        record_unsampled(thread, cpu, UNSAMPLED);
    *(int64_t *)total += cpu_account_pending(account, cpu);
}

static int64_t process_cpu(void)
{
    return jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID) - process_cpu_at_start;
}

static void record_remainder(int64_t used, int64_t pending, int64_t period)
{
    struct label_set labels;
    labels_of_thread_name("[ended]", &labels);
    add_without_stack(UNSAMPLED, &labels,
                      cpu_account_take_remainder(&sampler.cpu_account, used, pending, period));
}

/*
 * Records the time that is on the process's clock but on no living thread's: the last moments of
 * ended threads, and the whole lives of native threads that no scan saw.
 */
static void reconcile(void)
{
    const int64_t used = process_cpu();
    threads_scan();
    int64_t pending = 0;
    threads_visit(add_up_pending, &pending);
    record_remainder(used, pending, sampler.cpu_account.period_ns);
}

/* Tries the engine that was asked for, and then the others. */
static bool choose_engine(int64_t period)
{
    const size_t count = JP_COUNT(engines) - CPU_ENGINE_PERF;
    const size_t first = wanted == CPU_ENGINE_AUTO ? CPU_ENGINE_PERF : wanted;
    const char *first_obstacle = NULL;
    for (size_t i = 0; i < count && !engine; i++) {
        const size_t index = CPU_ENGINE_PERF + (first - CPU_ENGINE_PERF + i) % count;
        const char *obstacle = engines[index].ops->start(period, index == wanted);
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

static void begin(int64_t period, enum cpu_origin origin)
{
    static const struct thread_observer observer = {on_added, on_leaving, on_removed};
    engine_name = "off";
    if (!choose_engine(period))
        return;
    status_on("cpu");
    origin_of_existing = origin;
    if (origin != CPU_CARRY_OVER)
        sampler.cpu_account.recorded_ns = 0;
    sampler.cpu_account.period_ns = period;
    sampler.follows_ticks = engine->follows_ticks;
    sampler.cpu_account.spacing_ns =
        engine->follows_ticks ? sampler.tick : JP_MAX(period, sampler.tick);
    threads_observe(&observer);
    if (origin == CPU_FROM_NOW)
        process_cpu_at_start = jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID);
}

static void stop_engine(void)
{
    engine->stop();
    engine = NULL;
    sampler.cpu_account.period_ns = 0;
}

static void end(void)
{
    if (!engine)
        return;
    reconcile();
    threads_observe(NULL);
    /* No sample will come for the pending weight of living threads, and there may be thousands. */
    record_remainder(process_cpu(), 0, sampler.cpu_account.period_ns);
    stop_engine();
}

/* Pending weight is carried over: dropping it would add an error to each thread at each restart. */
static void restart(int64_t period)
{
    threads_observe(NULL);
    stop_engine();
    begin(period, CPU_CARRY_OVER);
    if (!engine)
        record_remainder(process_cpu(), 0, period);
}

/*
 * Restarts the engine if the application has taken its signal. It runs after each scan of the
 * threads, and reconcile() scans with the lock held. So it only tries the lock; if that is taken,
 * the next scan comes soon.
 */
static void watch_signals(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return;
    sampler_keep_signal();
    if (engine && !engine->has_signal())
        restart(sampler.cpu_account.period_ns);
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
    if (options->cpu_ns && samples_start(JP_KIND_CPU, options, options->cpu_ns) &&
        sampler_start(jni, "cpu"))
        begin(options->cpu_ns,
              started_before || jvm_was_attached() ? CPU_FROM_NOW : CPU_FROM_BIRTH);
    started_before = true;
    pthread_mutex_unlock(&lock);
}

static void follow_overhead_limit(void)
{
    const int64_t period = samples_period(JP_KIND_CPU) * overhead_limit_factor(JP_KIND_CPU);
    pthread_mutex_lock(&lock);
    if (engine && period != sampler.cpu_account.period_ns)
        restart(period);
    pthread_mutex_unlock(&lock);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    pthread_mutex_lock(&lock);
    if (engine)
        reconcile();
    pthread_mutex_unlock(&lock);
    samples_drain(JP_KIND_CPU, jni, window, sink);
}

static void describe(json_t *status)
{
    pthread_mutex_lock(&lock);
    const bool only_timers = engine_name == engines[CPU_ENGINE_PERF].name && !perf_events_allowed();
    json_object_set_new(status, "cpuEngine", json_string(only_timers ? "ctimer" : engine_name));
    pthread_mutex_unlock(&lock);
}

const struct profiler cpu_profiler = {
    .name = "cpu",
    .start = start,
    .drain = drain,
    .tick = follow_overhead_limit,
    .describe = describe,
    .stop = stop,
};
