/* The CPU profile: every thread is interrupted once for each period of CPU time that it uses. */
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/sampler.h"
#include "profilers/sampling.h"
#include "support/status.h"

static int timers[THREADS_MAX];
static unsigned phase_seed;
static bool counts_from_birth;

/* CPU time that has fallen due, but that no signal will come for. */
static void settle(struct thread *thread)
{
    const int64_t period = sampler.cpu_period;
    const int64_t periods =
        sampler_take_periods(thread, jp_clock_nanos(thread_cpu_clock(thread->tid)), period);
    if (periods == 0)
        return;
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    recorder_add_marker(&sampler.cpu, "[unsampled]",
                        (struct sample){.thread = name, .weight = periods * period, .count = 1});
}

/* With a random phase, a thread that lives for a tenth of a period is sampled one time in ten. */
static void on_added(struct thread *thread, bool is_new)
{
    const int64_t period = sampler.cpu_period;
    const int64_t phase = 1 + (int64_t)((double)rand_r(&phase_seed) / RAND_MAX * (double)period);
    const bool from_birth = is_new || counts_from_birth;
    thread->cpu_due = phase + (from_birth ? 0 : jp_clock_nanos(thread_cpu_clock(thread->tid)));
    settle(thread);

    const int timer = sampler_timer_create(thread->tid);
    timers[thread_slot(thread)] = timer;
    if (timer >= 0)
        sampler_timer_set(timer, TIMER_ABSTIME, thread->cpu_due, period);
}

static void on_removed(struct thread *thread)
{
    if (timers[thread_slot(thread)] >= 0)
        sampler_timer_delete(timers[thread_slot(thread)]);
    settle(thread);
    thread->cpu_due = INT64_MAX;
}

static void stop(JNIEnv *jni)
{
    threads_observe(NULL);
    sampler.cpu_period = 0;
}

static void start(JNIEnv *jni, const struct options *options)
{
    static const struct thread_observer observer = {on_added, settle, on_removed};
    static bool started_before;
    counts_from_birth = !started_before && !jvm_was_attached();
    started_before = true;

    stop(jni);
    if (options->cpu_ns == 0 || !recorder_start(&sampler.cpu, options, options->cpu_ns) ||
        !sampler_start(jni, "cpu"))
        return;
    phase_seed = (unsigned)jp_monotonic_nanos();
    sampler.cpu_period = options->cpu_ns;
    threads_observe(&observer);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    recorder_drain(&sampler.cpu, jni, window, sink);
}

static void describe(json_t *status)
{
    json_object_set_new(status, "cpuEngine", json_string(sampler.cpu_period ? "ctimer" : "off"));
}

const struct profiler cpu_profiler = {
    .name = "cpu",
    .load = sampler_load,
    .start = start,
    .drain = drain,
    .describe = describe,
    .stop = stop,
};
