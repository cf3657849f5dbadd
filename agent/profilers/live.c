/*
 * An object has outlived a collection once a whole one has run since its birth, or once a younger
 * object has been collected. Only the second holds under generational ZGC.
 */
#include "profilers/live.h"

#include "arch/arch.h"
#include "hotspot/humongous.h"
#include "jvm/collections.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "support/chance.h"
#include "support/status.h"
#include "support/wait.h"

#include <pthread.h>
#include <string.h>

/* Under `auto`, a profile of many objects is sent less often, so that it costs no more. */
enum {
    OBJECTS_PER_WINDOW = 512,
    MOST_SKIPPED_WINDOWS = 5,
};

struct followed {
    struct followed *older;
    jweak object; /* NULL for a humongous one. */
    struct humongous humongous;
    uint32_t collections_at_birth;
    bool survived;
    bool is_marked; /* It was there when the heap was full, and stays until that is reported. */
    uint32_t bytes;
    struct sample sample;
    struct frame frames[]; /* The labels and the class's signature follow. */
};

static _Atomic bool following;
static _Atomic bool has_generational_zgc;
static _Atomic bool waits_for_full_heap;
static _Atomic bool has_followed;
static _Atomic bool has_marks;
static _Atomic bool marks_are_due; /* Their window has ended. */
static bool is_auto;
static _Atomic bool drain_due;
static _Atomic int windows_to_skip;
static struct followed *_Atomic arrivals; /* Newest first, as is `kept`. */
static _Atomic int64_t held_bytes;
static _Atomic uint64_t unfollowed;
/* An object that weighs less is kept by a chance in proportion, and then weighs this much. */
static _Atomic uint64_t least_weight;

/* Held across calls into the JVM, so the application's threads only ever try it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct followed *kept;
/* For its holder to change links. A report reads them while that thread is stuck in the JVM. */
static pthread_mutex_t links_lock = PTHREAD_MUTEX_INITIALIZER;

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
 * A weak reference is the address of a slot, plus one. JDK 11's IsSameObject marks the object,
 * which would carry it through a concurrent cycle.
 */
static bool is_collected(JNIEnv *jni, struct followed *entry)
{
    if (!entry->object)
        return humongous_is_collected(&entry->humongous);
    const uintptr_t handle = (uintptr_t)entry->object;
    if (handle % 2 == 1 && (!jni || jvm_version() < 17)) {
        const uintptr_t reference = __atomic_load_n((uintptr_t *)(handle - 1), __ATOMIC_RELAXED);
        return (has_generational_zgc ? zgc_address_of(reference) : reference) == 0;
    }
    return jni && (*jni)->IsSameObject(jni, entry->object, NULL);
}

static void let_go(JNIEnv *jni, struct followed **link)
{
    struct followed *entry = *link;
    pthread_mutex_lock(&links_lock);
    *link = entry->older;
    pthread_mutex_unlock(&links_lock);
    if (entry->object)
        (*jni)->DeleteWeakGlobalRef(jni, entry->object);
    account(-(int64_t)entry->bytes);
    free(entry);
}

static bool has_survived(const struct followed *entry, uint32_t collections, bool newer_collected)
{
    const int32_t round = has_generational_zgc ? INT32_MAX : (int32_t)collections_per_round();
    return entry->survived || newer_collected ||
           (int32_t)(collections - entry->collections_at_birth) >= round;
}

static void sweep(JNIEnv *jni)
{
    pthread_mutex_lock(&links_lock);
    struct followed *newest = atomic_exchange(&arrivals, NULL);
    struct followed **link = &newest;
    while (*link)
        link = &(*link)->older;
    *link = kept;
    kept = newest;
    pthread_mutex_unlock(&links_lock);

    const uint32_t collections = collections_count();
    bool newer_collected = false;
    for (link = &kept; *link;) {
        struct followed *entry = *link;
        const bool collected = is_collected(jni, entry);
        newer_collected |= collected;
        if (collected && !entry->is_marked) {
            let_go(jni, link);
        } else {
            entry->survived = !collected && has_survived(entry, collections, newer_collected);
            link = &entry->older;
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

static bool add(JNIEnv *jni, jobject object, int64_t size, const struct sample *sample)
{
    struct followed *entry = held_bytes < 2 * bound() ? copy(sample) : NULL;
    if (!entry)
        return false;
    if (!humongous_watch(object, size, &entry->humongous) &&
        !(entry->object = (*jni)->NewWeakGlobalRef(jni, object))) {
        jvm_clear_exception(jni);
        free(entry);
        return false;
    }
    entry->collections_at_birth = collections_count();
    account(entry->bytes);
    entry->older = arrivals;
    while (!atomic_compare_exchange_weak(&arrivals, &entry->older, entry))
        continue;
    return true;
}

/* Generational ZGC keeps a followed object until a major collection, so `auto` needs a reason. */
static bool is_worth_following(void)
{
    return !waits_for_full_heap || collections_heap_floor() > collections_heap_limit() / 2;
}

void live_follow(JNIEnv *jni, jobject object, int64_t size, const struct sample *sample)
{
    if (!following || !is_worth_following())
        return;
    if (!has_followed)
        has_followed = true;
    struct sample chosen = *sample;
    chosen.weight = thinned(sample->weight);
    if (chosen.weight && !add(jni, object, size, &chosen))
        unfollowed++;
    if (held_bytes > bound() && pthread_mutex_trylock(&lock) == 0) {
        make_room(jni);
        pthread_mutex_unlock(&lock);
    }
}

bool live_start(const struct options *options, int64_t period)
{
    is_auto = options->live == LIVE_AUTO;
    if (!collections_follow() || !humongous_start()) {
        status_off("live", "this JVM's garbage collector is not as the agent expects");
        return false;
    }
    has_generational_zgc = jvm_has_generational_zgc();
    waits_for_full_heap = is_auto && has_generational_zgc;
    following = samples_start(JP_KIND_LIVE, options, period);
    drain_due |= following;
    windows_to_skip = 0;
    return following;
}

void live_stop(void)
{
    following = false;
}

void live_mark_full_heap(void)
{
    pthread_mutex_lock(&links_lock);
    struct followed *const lists[] = {arrivals, kept};
    for (size_t i = 0; following && i < JP_COUNT(lists); i++) {
        for (struct followed *entry = lists[i]; entry; entry = entry->older) {
            struct followed copy = *entry;
            entry->is_marked = !is_collected(NULL, &copy);
        }
    }
    has_marks = following;
    pthread_mutex_unlock(&links_lock);
}

/* Returns their number. */
static int record_marked(void)
{
    int count = 0;
    pthread_mutex_lock(&links_lock);
    struct followed *const lists[] = {arrivals, kept};
    for (size_t i = 0; i < JP_COUNT(lists); i++) {
        for (struct followed *entry = lists[i]; entry; entry = entry->older) {
            if (entry->is_marked && entry->sample.weight) {
                sample_record(JP_KIND_LIVE, &entry->sample);
                count++;
            }
            entry->is_marked = false;
        }
    }
    has_marks = marks_are_due = false;
    pthread_mutex_unlock(&links_lock);
    return count;
}

/* Returns their number. Unless they have just been swept, it first looks whether they are there. */
static int record_survivors(bool are_swept, bool heap_exhausted)
{
    const uint32_t collections = collections_count();
    bool newer_collected = false;
    int count = 0;
    pthread_mutex_lock(&links_lock);
    struct followed *const lists[] = {are_swept ? NULL : arrivals, kept};
    for (size_t i = 0; i < JP_COUNT(lists); i++) {
        for (const struct followed *entry = lists[i]; entry; entry = entry->older) {
            struct followed copy = *entry;
            const bool collected = !are_swept && is_collected(NULL, &copy);
            const bool survived =
                are_swept ? copy.survived : has_survived(&copy, collections, newer_collected);
            newer_collected |= collected;
            if (!collected && (survived || heap_exhausted) && copy.sample.weight) {
                sample_record(JP_KIND_LIVE, &copy.sample);
                count++;
            }
        }
    }
    pthread_mutex_unlock(&links_lock);
    return count;
}

static void send_survivors(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    samples_lock();
    const bool is_marks_turn = marks_are_due || window->final || !following;
    if (has_marks && !is_marks_turn) {
        samples_unlock();
        return;
    }
    const int survivors =
        has_marks ? record_marked() : record_survivors(jni != NULL, window->heap_exhausted);
    drain_due = following;
    windows_to_skip = is_auto ? JP_MIN(survivors / OBJECTS_PER_WINDOW, MOST_SKIPPED_WINDOWS) : 0;
    if (has_followed || !waits_for_full_heap)
        samples_drain(JP_KIND_LIVE, jni, window, sink);
    samples_unlock();
}

/* A debugger may have suspended the thread that is making room. */
static bool lock_for_drain(void)
{
    return lock_until(&lock, jp_monotonic_nanos() + JP_NANOS_PER_SECOND);
}

void live_drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (window->heap_exhausted && has_marks)
        marks_are_due = true;
    const bool may_be_last =
        !jni || !following || window->final || window->heap_exhausted || marks_are_due;
    if (!drain_due || (!may_be_last && windows_to_skip-- > 0) || (jni && !lock_for_drain()))
        return;
    if (jni)
        sweep(jni);
    send_survivors(jni, window, sink);
    if (jni) {
        if (held_bytes < bound() / 4)
            least_weight = least_weight / 2;
        while (!following && kept)
            let_go(jni, &kept);
        pthread_mutex_unlock(&lock);
    }
    status_dropped("liveObjects", atomic_exchange(&unfollowed, 0));
}
