#include "jvm/collections.h"

#include "jvm/jvm.h"
#include "jvm/perf_counters.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/util.h"

#include <stdio.h>

enum {
    GENERATIONS = 2,
    SPACES = 3,
};

static jvmtiEnv *gc_env;
static struct collection_listener *_Atomic listeners;

/* These are set before the events begin. Any of the JVM's figures may be NULL. */
static const volatile int64_t *used[GENERATIONS * SPACES];
static const volatile uint32_t *total_collections;
static const volatile int64_t *g1_collections[GENERATIONS];
static bool is_concurrent;
static int64_t heap_limit;

static _Atomic uint32_t count;
static uint32_t count_at_floor;
static _Atomic int64_t heap_floor;
static _Atomic int64_t next_floor = INT64_MAX;

static void lower(_Atomic int64_t *figure, int64_t value)
{
    for (int64_t old = *figure; value < old && !atomic_compare_exchange_weak(figure, &old, value);)
        continue;
}

int64_t collections_heap_used(void)
{
    int64_t total = 0;
    for (size_t i = 0; i < JP_COUNT(used); i++)
        total += used[i] ? *used[i] : 0;
    return total;
}

/* A concurrent collector frees memory after its last pause, so readings in between count too. */
int64_t collections_heap_floor(void)
{
    if (is_concurrent) {
        const int64_t now = collections_heap_used();
        lower(&next_floor, now);
        lower(&heap_floor, now);
    }
    return heap_floor;
}

/* G1 counts its cleanup pause as a collection, though it collects no young object. */
static uint32_t read_count(void)
{
    if (g1_collections[0] && g1_collections[1])
        return (uint32_t)(*g1_collections[0] + *g1_collections[1]);
    return total_collections ? *total_collections : 0;
}

static void JNICALL on_start(jvmtiEnv *env)
{
    collections_heap_floor();
    for (const struct collection_listener *listener = listeners; listener;
         listener = listener->next)
        listener->start();
}

static void JNICALL on_finish(jvmtiEnv *env)
{
    for (const struct collection_listener *listener = listeners; listener;
         listener = listener->next)
        listener->finish();
    count = read_count();
    lower(&next_floor, collections_heap_used());
    if (count - count_at_floor >= collections_per_round()) {
        count_at_floor = count;
        heap_floor = atomic_exchange(&next_floor, INT64_MAX);
    }
}

/* G1 and Shenandoah refresh their perf counters in only some pauses, but export the figure. */
static const volatile int64_t *find_exported_used(const char *heap)
{
    const char *owner = heap;
    int offset = -1;
    if (jvm_flag_is_on("UseG1GC")) {
        offset = vm_offset("G1CollectedHeap", "_summary_bytes_used");
    } else if (owner && jvm_flag_is_on("UseShenandoahGC")) {
        const int generation = vm_offset("ShenandoahHeap", "_global_generation");
        owner = generation < 0 ? owner : *(const char *const *)(owner + generation);
        offset = vm_offset(generation < 0 ? "ShenandoahHeap" : "ShenandoahGeneration", "_used");
    }
    return owner && offset >= 0 ? (const int64_t *)(owner + offset) : NULL;
}

static void find_used(const char *heap)
{
    used[0] = find_exported_used(heap);
    if (used[0])
        return;
    for (int i = 0; i < GENERATIONS * SPACES; i++) {
        char name[64];
        snprintf(name, sizeof(name), "sun.gc.generation.%d.space.%d.used", i / SPACES, i % SPACES);
        used[i] = perf_counter_long(name);
    }
}

static void find_figures(void)
{
    const char *const *universe = vm_static("Universe", "_collectedHeap");
    const char *heap = universe ? *universe : NULL;
    find_used(heap);
    const int offset = vm_offset("CollectedHeap", "_total_collections");
    if (jvm_flag_is_on("UseG1GC")) {
        g1_collections[0] = perf_counter_long("sun.gc.collector.0.invocations");
        g1_collections[1] = perf_counter_long("sun.gc.collector.1.invocations");
    } else if (heap && offset >= 0) {
        total_collections = (const uint32_t *)(heap + offset);
    }
    count = count_at_floor = read_count();
    is_concurrent = jvm_flag_is_on("UseZGC") || jvm_flag_is_on("UseShenandoahGC");
    jlong (*max_memory)(void) = jvm_symbol("JVM_MaxMemory");
    heap_limit = max_memory ? max_memory() : 0;
}

void collections_load(void)
{
    if (!gc_env)
        gc_env =
            jvm_listen_shared(&(jvmtiCapabilities){.can_generate_garbage_collection_events = 1},
                              &(jvmtiEventCallbacks){.GarbageCollectionStart = on_start,
                                                     .GarbageCollectionFinish = on_finish});
}

bool collections_follow(void)
{
    static bool has_tried;
    static bool is_following;
    if (has_tried)
        return is_following;
    has_tried = true;
    find_figures();
    is_following = jvm_enable(gc_env, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, true) &&
                   jvm_enable(gc_env, JVMTI_EVENT_GARBAGE_COLLECTION_START, true);
    return is_following;
}

void collections_listen(struct collection_listener *listener)
{
    listener->next = listeners;
    listeners = listener;
}

uint32_t collections_count(void)
{
    return count;
}

uint32_t collections_per_round(void)
{
    return is_concurrent ? 2 : 1;
}

int64_t collections_heap_limit(void)
{
    return heap_limit;
}
