/*
 * The JVM's events do not tell a collection from any other pause. But once an object has been
 * collected, every older one that is left has outlived that collection, whichever collector runs.
 */
#include "profilers/live.h"

#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "support/chance.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

#define DRAIN_TIMEOUT_SECONDS 1

struct followed {
    struct followed *older;
    jweak object;
    bool survived;
    uint32_t bytes;
    struct sample sample;  /* A witness has no weight. */
    struct frame frames[]; /* The labels and the class's signature follow. */
};

static _Atomic bool following;
static bool drain_due;
static struct followed *_Atomic arrivals; /* Newest first, as is `kept`. */
static _Atomic int64_t held_bytes;
static _Atomic uint64_t unfollowed;
/* An object that weighs less is kept by a chance in proportion, and then weighs this much. */
static _Atomic uint64_t least_weight;

/* Held across calls into the JVM, so the application's threads only ever try it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct followed *kept;

/* Thinning starts here. Twice as much may be held, for what arrives meanwhile. */
static int64_t bound(void)
{
    return samples_memory_limit() / 4;
}

static void account(int64_t bytes)
{
    held_bytes += bytes;
    samples_borrow_memory(bytes);
}

/* The new weight, or 0 for an object to let go. */
static uint64_t thinned(uint64_t weight)
{
    static _Atomic uint64_t draws;
    return chance_thin(&draws, weight, least_weight);
}

/*
 * JDK 11's IsSameObject marks the object, which would carry it through a concurrent cycle. There a
 * weak reference is the address of a slot, plus one.
 */
static bool is_collected(JNIEnv *jni, jweak object)
{
    if (jvm_version() < 17 && (uintptr_t)object % 2 == 1)
        return __atomic_load_n((void **)((char *)object - 1), __ATOMIC_RELAXED) == NULL;
    return (*jni)->IsSameObject(jni, object, NULL);
}

static void let_go(JNIEnv *jni, struct followed **link)
{
    struct followed *entry = *link;
    *link = entry->older;
    (*jni)->DeleteWeakGlobalRef(jni, entry->object);
    account(-(int64_t)entry->bytes);
    free(entry);
}

static void sweep(JNIEnv *jni)
{
    struct followed *newest = atomic_exchange(&arrivals, NULL);
    struct followed **link = &newest;
    while (*link)
        link = &(*link)->older;
    *link = kept;
    kept = newest;

    bool newer_collected = false;
    for (link = &kept; *link;) {
        if (is_collected(jni, (*link)->object)) {
            newer_collected = true;
            let_go(jni, link);
        } else {
            (*link)->survived |= newer_collected;
            link = &(*link)->older;
        }
    }
}

/* Leaves a quarter of the room free, so that sweeps stay rare. */
static void make_room(JNIEnv *jni)
{
    sweep(jni);
    while (kept && held_bytes > bound() / 4 * 3 && least_weight < INT64_MAX / 2) {
        least_weight =
            JP_MAX(least_weight + least_weight / 4, (uint64_t)samples_period(JP_KIND_LIVE));
        for (struct followed **link = &kept; *link;) {
            (*link)->sample.weight = thinned((*link)->sample.weight);
            if ((*link)->sample.weight)
                link = &(*link)->older;
            else
                let_go(jni, link);
        }
        sweep(jni);
    }
}

static struct followed *copy(const struct sample *sample)
{
    const char *signature = sample->leaf_class ? sample->leaf_class : "";
    const size_t stack_bytes = sample->stack.depth * sizeof(struct frame);
    const size_t signature_bytes = strlen(signature) + 1;
    const size_t label_bytes = sample->labels ? label_set_footprint(sample->labels) : 0;
    const size_t bytes = sizeof(struct followed) + stack_bytes + label_bytes + signature_bytes;
    struct followed *entry = malloc(bytes);
    if (!entry)
        return NULL;

    *entry = (struct followed){.bytes = (uint32_t)bytes, .sample = *sample};
    char *labels = (char *)entry->frames + stack_bytes;
    if (stack_bytes)
        entry->sample.stack.frames = memcpy(entry->frames, sample->stack.frames, stack_bytes);
    if (sample->leaf_class)
        entry->sample.leaf_class = memcpy(labels + label_bytes, signature, signature_bytes);
    if (label_bytes)
        entry->sample.labels = memcpy(labels, sample->labels, label_bytes);
    return entry;
}

static bool add(JNIEnv *jni, jobject object, const struct sample *sample)
{
    struct followed *entry = held_bytes < 2 * bound() ? copy(sample) : NULL;
    if (!entry)
        return false;
    entry->object = (*jni)->NewWeakGlobalRef(jni, object);
    if (!entry->object) {
        jvm_clear_exception(jni);
        free(entry);
        return false;
    }
    account(entry->bytes);
    entry->older = arrivals;
    while (!atomic_compare_exchange_weak(&arrivals, &entry->older, entry))
        continue;
    return true;
}

void live_follow(JNIEnv *jni, jobject object, const struct sample *sample)
{
    if (!following)
        return;
    struct sample chosen = *sample;
    chosen.weight = thinned(sample->weight);
    if (chosen.weight && !add(jni, object, &chosen))
        unfollowed++;
    if (held_bytes > bound() && pthread_mutex_trylock(&lock) == 0) {
        make_room(jni);
        pthread_mutex_unlock(&lock);
    }
}

/* A scrap of garbage that shows the next collection even if every sampled object outlives it. */
static void leave_witness(JNIEnv *jni)
{
    jobject scrap = (*jni)->NewByteArray(jni, 0);
    if (!jvm_clear_exception(jni) && scrap)
        add(jni, scrap, &(struct sample){0});
    (*jni)->DeleteLocalRef(jni, scrap);
}

bool live_start(const struct options *options, int64_t period)
{
    following = samples_start(JP_KIND_LIVE, options, period);
    drain_due |= following;
    return following;
}

void live_stop(void)
{
    following = false;
}

/* Tells whether the newest object is still waiting for a witness. */
static bool record_survivors(JNIEnv *jni)
{
    sweep(jni);
    for (const struct followed *entry = kept; entry; entry = entry->older)
        if (entry->survived && entry->sample.weight)
            sample_record(JP_KIND_LIVE, &entry->sample);
    if (held_bytes < bound() / 4)
        least_weight = least_weight / 2;
    while (!following && kept)
        let_go(jni, &kept);
    return kept && kept->sample.weight && !kept->survived;
}

void live_drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    /* A debugger may have suspended the thread that is making room. */
    struct timespec deadline = jp_timespec(jp_clock_nanos(CLOCK_REALTIME));
    deadline.tv_sec += DRAIN_TIMEOUT_SECONDS;
    if (!drain_due || pthread_mutex_timedlock(&lock, &deadline) != 0)
        return;
    const bool needs_witness = record_survivors(jni);
    pthread_mutex_unlock(&lock);

    if (needs_witness)
        leave_witness(jni);
    drain_due = following;
    samples_drain(JP_KIND_LIVE, jni, window, sink);
    status_dropped("liveObjects", atomic_exchange(&unfollowed, 0));
}
