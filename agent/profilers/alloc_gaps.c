/*
 * True weights need sample points that fall on a thread's allocated bytes as a Poisson process.
 * Those of HotSpot's ThreadHeapSampler do not:
 *
 * - All threads draw from one generator, which each new thread seeds again with its own address.
 *   malloc reuses addresses, so while threads come and go, every thread gets the same few gaps.
 * - Before JDK 25 (JDK-8356372) a TLAB counts as filled up to the sample point even if a collection
 *   retires it early, and an object outside the TLAB is checked without the bytes inside it.
 *
 * So we draw each thread's next point ourselves, on the JVM's exact count of the thread's bytes,
 * and use the JVM's sampler only as an alarm clock. Each event sets the alarm again, by writing the
 * sampler's gap: a plain number that only its thread uses, and for which any value is valid.
 *
 *     allocated bytes -->   last sample        event     event  point
 *                         --[object]-----------[ ]-------[ ]---[object]--
 *                                   <------------ gap ------------>
 *
 * An event before the point is no sample. Before JDK 25 the alarm is set for half the way, since
 * the JVM may overlook either the bytes inside the TLAB or those outside, but not both.
 */
#include "profilers/alloc_gaps.h"

#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/alloc_counters.h"

#include <math.h>
#include <pthread.h>

/* HotSpot's interval until an agent sets another. */
#define DEFAULT_INTERVAL (512 << 10)
/* Of HotSpot's table of 1,024 logarithms. */
#define LOG_ERROR 0.001
/* No gap is longer than this many means: HotSpot's stop at 18, and ours at 37. */
#define LONGEST_GAP 40
/* The last stretch before a point, as a fraction of the mean, is not halved again. */
#define LAST_STRETCH 8
/* The same in bytes, for a thread whose alarm has come late. Each halving costs an event. */
#define FINE_STRETCH 256

/* Its thread's alone, but for alloc_gaps_start(), which forgets it. */
struct next_sample {
    _Atomic int64_t point; /* The count of the thread's bytes. */
    _Atomic int64_t mean;  /* Of the gap that led to it; 0 if no point is drawn. */
    _Atomic bool was_late;
};

static struct next_sample next_samples[THREADS_MAX];
static _Atomic int64_t interval = DEFAULT_INTERVAL;
static _Atomic uint64_t draws;
/* Nothing is written to the JVM unless the field held what only a gap would. */
static _Atomic bool has_gap_field;

/* An ending thread takes it after it has left the registry, so none is freed while it is set. */
static pthread_mutex_t ending_lock = PTHREAD_MUTEX_INITIALIZER;

/* Thread::_heap_sampler is in no exported table. It follows _allocated_bytes, and the gap leads. */
static _Atomic int64_t *jvm_gap(JNIEnv *jni)
{
    return (_Atomic int64_t *)(alloc_counters_retired_field(jni) + 1);
}

/*
 * Whether the field has what ThreadHeapSampler's constructor draws: one step of lrand48 from the
 * sampler's address. Its logarithm comes from a table, which JDK 11 fills only when sampling is
 * first enabled; until then it has just the whole part.
 */
static bool holds_first_gap(JNIEnv *jni)
{
    const uint64_t seed = (uint32_t)(uintptr_t)jvm_gap(jni);
    const uint64_t top_bits = ((seed * UINT64_C(0x5deece66d) + 11) >> 22) % (1 << 26);
    const double drawn = log2((double)(top_bits + 1) / 0x1p26);
    const double held = (double)*jvm_gap(jni) / (-M_LN2 * DEFAULT_INTERVAL);
    return held < 0 && (fabs(held - drawn) < LOG_ERROR || fabs(held - floor(drawn)) < LOG_ERROR);
}

/* An object stands for one over its chance of holding a point: itself, and those that held none. */
static uint64_t weight_of(int64_t size, int64_t mean)
{
    return (uint64_t)llround((double)size / -expm1(-(double)size / (double)mean));
}

/*
 * JDK 11 takes what is left of a sampled object off the next gap, and so misses fewer; by the mean
 * of exp(-rest), for a run of equal objects.
 */
static uint64_t weight_of_jvm_sample(int64_t size)
{
    const double gaps = (double)size / (double)interval;
    const double missed = 1 / expm1(gaps);
    return jvm_version() == 11 ? (uint64_t)llround((double)size * (1 + gaps * missed * missed))
                               : weight_of(size, interval);
}

/* SplitMix64. The even steps of chance_draw() could fall in with a program's own cycles. */
static double draw_uniform(void)
{
    uint64_t bits = ++draws * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)((bits ^ bits >> 31) >> 11) / 0x1p53;
}

static void draw_point(struct next_sample *next, int64_t from, int64_t mean)
{
    next->mean = mean;
    next->point = from + (int64_t)(-log1p(-draw_uniform()) * (double)mean);
}

static void set_alarm(JNIEnv *jni, const struct next_sample *next, int64_t allocated)
{
    const int64_t distance = JP_MAX(next->point - allocated, 0);
    const int64_t last_stretch = next->was_late ? FINE_STRETCH : next->mean / LAST_STRETCH;
    const bool halves = jvm_version() < 25 && distance > last_stretch;
    *jvm_gap(jni) = halves ? distance / 2 : distance;
}

/* One that is far behind was passed while events were off, and those bytes are not this object's.
 */
static bool has_point(const struct next_sample *next, int64_t object_start)
{
    const int64_t distance = next->point - object_start;
    return next->mean && distance > -next->mean && distance < next->mean * LONGEST_GAP;
}

uint64_t alloc_gaps_weigh(JNIEnv *jni, int64_t size, int64_t thinning)
{
    const struct thread *thread = has_gap_field ? thread_of_event() : NULL;
    const int64_t allocated = thread ? alloc_counters_read(jni) : 0;
    if (allocated == 0)
        return weight_of_jvm_sample(size);

    struct next_sample *next = &next_samples[thread_slot(thread)];
    if (!has_point(next, allocated - size))
        draw_point(next, allocated - size, interval * thinning);
    const int64_t mean = next->mean;
    const bool is_sample = mean && next->point < allocated;
    const bool is_late = is_sample && next->point < allocated - size - FINE_STRETCH;
    if (is_late)
        next->was_late = true;
    /* The bytes that a late alarm has passed over can hold more points. */
    if (is_sample)
        draw_point(next, is_late ? next->point + size : allocated, interval * thinning);
    set_alarm(jni, next, allocated);
    return is_sample ? weight_of(size, mean) : 0;
}

/* The thread's next allocation outside the fast path is an event, which draws a point. */
static void start_afresh(const struct thread *thread, JNIEnv *jni)
{
    next_samples[thread_slot(thread)].mean = 0;
    next_samples[thread_slot(thread)].was_late = false;
    *jvm_gap(jni) = 0;
}

/*
 * A native thread has allocated while it attached. Its TLAB's alarm is set by now, and moving that
 * would race with the collector, so HotSpot's first gap stands.
 */
static void JNICALL on_thread_start(jvmtiEnv *env, JNIEnv *jni, jthread java)
{
    const struct thread *thread = thread_current();
    if (!thread)
        return;
    struct next_sample *next = &next_samples[thread_slot(thread)];
    if (alloc_counters_read(jni) == 0) {
        start_afresh(thread, jni);
    } else if (next->mean == 0 && *jvm_gap(jni) > 0) {
        next->point = *jvm_gap(jni);
        next->mean = interval;
    }
}

static void JNICALL on_thread_end(jvmtiEnv *env, JNIEnv *jni, jthread java)
{
    const struct thread *thread = thread_current();
    pthread_mutex_lock(&ending_lock);
    if (thread)
        next_samples[thread_slot(thread)].mean = 0;
    pthread_mutex_unlock(&ending_lock);
}

static bool follow_threads(void)
{
    /* Environments hear of an event in the order of their creation: the registry's comes first. */
    jvmtiEnv *env = jvm_listen(
        NULL, &(jvmtiEventCallbacks){.ThreadStart = on_thread_start, .ThreadEnd = on_thread_end});
    return jvm_enable(env, JVMTI_EVENT_THREAD_END, true) &&
           jvm_enable(env, JVMTI_EVENT_THREAD_START, true);
}

bool alloc_gaps_start(JNIEnv *jni)
{
    static bool has_looked;
    if (!has_looked) {
        has_looked = true;
        draws = (uint64_t)jp_monotonic_nanos();
        has_gap_field = alloc_counters_locate(jni) && holds_first_gap(jni) && follow_threads();
    }
    if (!has_gap_field)
        return false;
    pthread_mutex_lock(&ending_lock);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        JNIEnv *its_jni = thread_registry.slots[i].jni;
        if (its_jni)
            start_afresh(&thread_registry.slots[i], its_jni);
    }
    pthread_mutex_unlock(&ending_lock);
    return true;
}

void alloc_gaps_set_interval(int64_t bytes)
{
    interval = bytes;
}
