/* The allocation and live profiles, from the objects that the JVM samples. */
#include "hotspot/java_stack.h"
#include "jvm/collections.h"
#include "jvm/jvm.h"
#include "jvm/sampled_allocs.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/alloc_counters.h"
#include "profilers/alloc_gaps.h"
#include "profilers/live.h"
#include "profilers/overhead_limit.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/chance.h"
#include "support/cost.h"
#include "support/status.h"

/* The mean gap between samples with alloc=off and live=on. */
#define LIVE_ONLY_GAP (INT64_C(512) << 10)
/* What an event costs before its stack is read, mostly in the JVM. */
#define EVENT_NS 500

static jvmtiEnv *alloc_env;
static bool events_on;
static _Atomic int64_t mean_gap;
static _Atomic uint32_t depth;
static _Atomic bool records;

/* A gap that was drawn before the thinning began, or by the JVM, is thinned afterwards. */
static uint64_t weigh(JNIEnv *jni, jlong size)
{
    static _Atomic uint64_t draws;
    const int64_t factor = overhead_limit_factor(JP_KIND_ALLOC);
    const uint64_t weight = alloc_gaps_weigh(jni, size, factor);
    return weight && factor > 1 ? chance_thin(&draws, weight, (uint64_t)(factor * mean_gap))
                                : weight;
}

static void JNICALL on_sampled(jvmtiEnv *env, JNIEnv *jni, jthread java, jobject object,
                               jclass class, jlong size)
{
    cost_add_cpu(EVENT_NS);
    overhead_limit_charge(JP_KIND_ALLOC, EVENT_NS);
    const uint64_t weight = weigh(jni, size);
    if (weight == 0)
        return;
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    const struct thread *thread = thread_of_event();
    struct label_set labels;
    thread_labels(thread, &labels);
    char *signature = NULL;
    (*env)->GetClassSignature(env, class, &signature, NULL);

    struct sample sample = {.stack = java_stack_read(NULL, depth),
                            .leaf_class = signature,
                            .labels = &labels,
                            .weight = weight,
                            .count = 1};
    sample.origin = origin_unmarked(thread); /* Reading the stack has checked the fault guard. */
    if (records)
        sample_record(JP_KIND_ALLOC, &sample);
    live_follow(jni, object, size, &sample);
    java_stack_free(&sample.stack);
    jvm_free(signature);
    overhead_limit_charge(JP_KIND_ALLOC, cost_callback_end(begun));
}

static void load(const struct options *options)
{
    threads_load();
    collections_load();
    jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.SampledObjectAlloc = on_sampled});
}

static void stop(JNIEnv *jni)
{
    sampled_allocs_release();
    events_on = false;
    alloc_counters_stop();
    live_stop();
}

static void switch_off_event(JNIEnv *jni)
{
    sampled_allocs_enable(alloc_env, false);
}

/* Only one agent can hold the capability, so it is not taken until it is needed. */
static bool start_sampling(JNIEnv *jni, int64_t period)
{
    threads_start(jni);
    mean_gap = period;
    const jvmtiCapabilities capabilities = {.can_generate_sampled_object_alloc_events = 1};
    if (!alloc_env && !(*jvm_env())->AddCapabilities(jvm_env(), &capabilities))
        alloc_env = jvm_env();
    if (!alloc_env || (*alloc_env)->SetHeapSamplingInterval(alloc_env, (jint)period))
        return false;
    alloc_gaps_set_interval(period);
    if (!events_on && !alloc_gaps_start(jni))
        status_off("allocGaps",
                   "this JVM's heap sampler is not where it was expected, so weights "
                   "may be wrong while threads come and go or collections are frequent");
    events_on = sampled_allocs_enable(alloc_env, true);
    return events_on;
}

static void start_counting(JNIEnv *jni, const struct options *options)
{
    if (options->live == LIVE_ON)
        status_off("live", "sampled allocation needs JDK 11 or later");
    if (options->alloc_bytes == 0 || !samples_start(JP_KIND_ALLOC, options, 0))
        alloc_counters_stop();
    else if (threads_start(jni) && alloc_counters_start(jni))
        status_off("allocStacks", "sampled allocation needs JDK 11 or later, so the profile has "
                                  "only the bytes that each thread allocated");
    else
        status_off("alloc", "this JVM neither samples allocations nor describes its counters");
}

static void start(JNIEnv *jni, const struct options *options)
{
    status_on("alloc");
    status_on("allocStacks");
    status_on("live");
    if (jvm_version() < 11) {
        start_counting(jni, options);
        return;
    }

    const int64_t period =
        options->alloc_bytes ? JP_MIN(options->alloc_bytes, INT32_MAX) : LIVE_ONLY_GAP;
    depth = (uint32_t)JP_MIN(options->depth, STACK_MAX_DEPTH);
    records = options->alloc_bytes && samples_start(JP_KIND_ALLOC, options, period);
    /* A collector's run that turns `alloc` on for a while would leave a level of only that while.
     */
    const bool always_records = records && (!options->local || options->local->alloc_bytes);
    const bool wants_live =
        options->live == LIVE_ON || (options->live == LIVE_AUTO && always_records);
    const bool sampling = (records || wants_live) && start_sampling(jni, period);
    if (!sampling) {
        stop(jni);
        switch_off_event(jni);
    } else if (!wants_live || !live_start(options, period)) {
        live_stop();
    }

    if (!sampling && records)
        status_off("alloc", "another agent is already sampling allocations");
    if (!sampling && options->live == LIVE_ON)
        status_off("live", "another agent is already sampling allocations");
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    alloc_counters_flush();
    samples_drain(JP_KIND_ALLOC, jni, window, sink);
    live_drain(jni, window, sink);
}

const struct profiler alloc_profiler = {
    .name = "alloc",
    .enters_jvm = true,
    .is_reentrant = true,
    .load = load,
    .start = start,
    .drain = drain,
    .stop = stop,
    .restore = switch_off_event,
};
