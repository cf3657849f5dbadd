/* The allocation and live profiles, from the objects that the JVM samples. */
#include "jvm/jvm.h"
#include "jvm/sampled_allocs.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/alloc_counters.h"
#include "profilers/budget.h"
#include "profilers/live.h"
#include "profilers/recorder.h"
#include "profilers/sampling.h"
#include "stacks/java_stack.h"
#include "support/chance.h"
#include "support/cost.h"
#include "support/status.h"

#include <math.h>

/* The mean gap between samples with alloc=off and live=on. */
#define LIVE_ONLY_GAP (INT64_C(512) << 10)

static struct recorder recorder = {.kind = "alloc", .unit = "bytes"};
static jvmtiEnv *alloc_env;
static _Atomic int64_t mean_gap;
static _Atomic uint32_t depth;
static _Atomic bool records;

/*
 * The gaps between samples are exponential, so an object stands for one over its chance of being
 * hit: itself, and those that were missed. JDK 11 also takes what is left of a sampled object off
 * the next gap, and so misses fewer; by the mean of exp(-rest), for a run of equal objects.
 */
static uint64_t bytes_behind(jlong size)
{
    const double gaps = (double)size / (double)mean_gap;
    const double missed = 1 / expm1(gaps);
    const double shortening = jvm_version() == 11 ? gaps * missed : 1;
    return (uint64_t)llround((double)size * (1 + missed * shortening));
}

/*
 * Thinning leaves the JVM's mean gap alone. Each thread has drawn its next gap already, and that
 * sample would get the wrong weight.
 */
static uint64_t weigh(jlong size)
{
    static _Atomic uint64_t draws;
    const int64_t factor = budget_factor(THIN_ALLOC);
    return chance_thin(&draws, bytes_behind(size), factor > 1 ? (uint64_t)(factor * mean_gap) : 0);
}

static void JNICALL on_sampled(jvmtiEnv *env, JNIEnv *jni, jthread java, jobject object,
                               jclass class, jlong size)
{
    const uint64_t weight = weigh(size);
    if (weight == 0)
        return;
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    char thread[THREAD_NAME_SIZE];
    thread_name(thread_current(), thread);
    char *signature = NULL;
    (*env)->GetClassSignature(env, class, &signature, NULL);

    struct sample sample = {.stack = java_stack_read(NULL, depth),
                            .leaf_class = signature,
                            .thread = thread,
                            .weight = weight,
                            .count = 1};
    if (records)
        table_add(&recorder.table, &sample);
    live_follow(jni, object, &sample);
    java_stack_free(&sample.stack);
    jvm_free(signature);
    budget_charge(THIN_ALLOC, cost_callback_end(begun));
}

static void load(const struct options *options)
{
    threads_load();
    jvm_listen_shared(NULL, &(jvmtiEventCallbacks){.SampledObjectAlloc = on_sampled});
}

static void stop(JNIEnv *jni)
{
    sampled_allocs_enable(alloc_env, false);
    alloc_counters_stop();
    live_stop();
}

/* Only one agent can hold the capability, so it is not taken until it is needed. */
static bool start_sampling(JNIEnv *jni, int64_t period)
{
    threads_start(jni);
    mean_gap = period;
    const jvmtiCapabilities capabilities = {.can_generate_sampled_object_alloc_events = 1};
    if (!alloc_env && !(*jvm_env())->AddCapabilities(jvm_env(), &capabilities))
        alloc_env = jvm_env();
    return alloc_env && !(*alloc_env)->SetHeapSamplingInterval(alloc_env, (jint)period) &&
           sampled_allocs_enable(alloc_env, true);
}

static void start_counting(JNIEnv *jni, const struct options *options)
{
    if (options->live)
        status_off("live", "sampled allocation needs JDK 11 or later");
    if (options->alloc_bytes == 0 || !recorder_start(&recorder, options, 0))
        alloc_counters_stop();
    else if (threads_start(jni) && alloc_counters_start(jni, &recorder))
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
    records = options->alloc_bytes && recorder_start(&recorder, options, period);
    const bool sampling = (records || options->live) && start_sampling(jni, period);
    if (!sampling)
        stop(jni);
    else if (!options->live || !live_start(options, period))
        live_stop();

    if (!sampling && records)
        status_off("alloc", "another agent is already sampling allocations");
    if (!sampling && options->live)
        status_off("live", "another agent is already sampling allocations");
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    alloc_counters_flush();
    recorder_drain(&recorder, jni, window, sink);
    live_drain(jni, window, sink);
}

const struct profiler alloc_profiler = {
    .name = "alloc",
    .load = load,
    .start = start,
    .drain = drain,
    .stop = stop,
};
