/*
 * From each thread that waits for a lock with no timeout, the search follows the chain from lock to
 * owner until it ends or closes. It reads the threads themselves, so it also finds a deadlock that
 * is older than an attach.
 *
 * Nothing holds the threads still, so a chain may be pieced together from different moments. A
 * cycle is therefore read a second time, between two readings of each thread's CPU clock. If no
 * clock has moved, all of it was true at once. For a virtual thread that is on no carrier, the
 * serial number of its wait stands in for the clock.
 */
#include "profilers/deadlocks.h"

#include "arch/memory.h"
#include "hotspot/java_stack.h"
#include "hotspot/java_thread.h"
#include "hotspot/monitors.h"
#include "hotspot/walker.h"
#include "jvm/class_names.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "profilers/lock_owners.h"
#include "sampling/samples.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>

#define CHAIN_MAX 64
#define CYCLES_MAX 16
#define LOCAL_REFERENCES (16 * CHAIN_MAX)
/* A thread that is blocked on a monitor wakes now and then to check it, which moves its clock. */
#define TRIES 3
#define SEARCH_NS (20 * JP_NANOS_PER_MILLI)
#define LOCKS_NOTED 256
#define PARKED_FOR_EVER (JVMTI_THREAD_STATE_PARKED | JVMTI_THREAD_STATE_WAITING_INDEFINITELY)

struct link {
    struct owner thread;
    int64_t java_id;
    struct lock awaited;
};

struct cycle {
    int64_t first_id; /* The lowest Java id. */
    int64_t since_ms;
    uint32_t start; /* From which search_from() came upon it. */
};

struct search {
    JNIEnv *jni;
    const struct window *window;
    struct record_sink *sink;
    uint32_t start;
    uintptr_t monitors_followed[LOCKS_NOTED];
    int64_t owners_followed[LOCKS_NOTED];
    struct cycle cycles[CYCLES_MAX];
    int cycle_count;
    int threads;
};

/* Those of the last window. */
static struct cycle known[CYCLES_MAX];
static int known_count;

/* JNI is asked only while a collector moves the object. JVMTI would hold up virtual threads. */
static jint status_of(JNIEnv *jni, struct thread *thread, uintptr_t java_thread)
{
    jint status = java_thread_status(java_thread);
    jthread java = status ? NULL : thread_borrow(thread);
    if (java) {
        status = java_thread_status_by_jni(jni, java);
        thread_return(jni, thread, java);
    }
    return status;
}

static struct lock lock_in_park(JNIEnv *jni, struct owner parked)
{
    if (parked.java)
        return lock_parked_on(jni, parked.java);
    const int64_t pinned_id = java_thread_mounted_id(java_thread_of(parked.thread->jni));
    if (pinned_id) {
        const struct waiter waiter = waiter_with_id(pinned_id);
        return lock_parked_on(jni, waiter_thread(jni, &waiter));
    }
    jthread java = thread_borrow(parked.thread);
    const struct lock lock = lock_parked_on(jni, java);
    if (java)
        thread_return(jni, parked.thread, java);
    return lock;
}

/* What a virtual thread on no carrier waits for with no timeout is known only from its entry. */
static bool waits_for_ever(const struct waiter *waiter)
{
    const struct awaited *awaited = &waiter->awaited;
    return waiter->since && (awaited->kind == WAIT_FOR_MONITOR ||
                             (awaited->kind == WAIT_FOR_OWNED_LOCK &&
                              awaited->source == WAIT_IN_VIRTUAL_PARK && !awaited->has_timeout));
}

static struct lock lock_in_entry(JNIEnv *jni, const struct waiter *waiter)
{
    if (!waits_for_ever(waiter))
        return (struct lock){0};
    if (waiter->awaited.kind == WAIT_FOR_MONITOR)
        return (struct lock){.monitor = waiter->awaited.id};
    jthread java = waiter_thread(jni, waiter);
    return virtual_thread_is_interrupted(jni, java) ? (struct lock){0} : lock_parked_on(jni, java);
}

static struct lock lock_awaited_by(JNIEnv *jni, struct owner waiting)
{
    if (!waiting.thread) {
        const struct waiter waiter = waiter_with_id(owner_java_id(jni, waiting));
        return lock_in_entry(jni, &waiter);
    }
    JNIEnv *its_jni = waiting.thread->jni;
    if (!its_jni)
        return (struct lock){0};
    const uintptr_t java_thread = java_thread_of(its_jni);
    const uintptr_t entered = monitor_entered_by(java_thread);
    if (entered)
        return (struct lock){.monitor = entered};
    const jint status = status_of(jni, waiting.thread, java_thread);
    if (status & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER) /* It has been notified. */
        return (struct lock){.monitor = monitor_waited_on_by(java_thread)};
    return (status & PARKED_FOR_EVER) == PARKED_FOR_EVER ? lock_in_park(jni, waiting)
                                                         : (struct lock){0};
}

/* Fills in the link, and returns who holds its lock. */
static struct owner follow(JNIEnv *jni, struct link *link, struct thread *likely)
{
    link->awaited = lock_awaited_by(jni, link->thread);
    if (link->awaited.monitor || link->awaited.synchronizer)
        link->java_id = owner_java_id(jni, link->thread);
    return lock_owner(jni, link->awaited, likely);
}

/* It differs once the thread has run. Negative if the thread is not known to stand still. */
static int64_t progress_of(const struct link *link)
{
    if (link->thread.thread)
        return jp_clock_nanos(thread_cpu_clock(link->thread.thread->tid));
    const struct waiter waiter = waiter_with_id(link->java_id);
    return waiter.since ? (int64_t)waiter.serial : -1;
}

static bool is_true_at_once(JNIEnv *jni, struct link *cycle, int length)
{
    int64_t before[CHAIN_MAX];
    for (int i = 0; i < length; i++)
        before[i] = progress_of(&cycle[i]);
    for (int i = 0; i < length; i++) {
        const struct link *next = &cycle[(i + 1) % length];
        const int64_t java_id = cycle[i].java_id;
        const struct owner owner = follow(jni, &cycle[i], next->thread.thread);
        if (owner.marker || owner.thread != next->thread.thread || cycle[i].java_id != java_id ||
            owner_java_id(jni, owner) != next->java_id)
            return false;
    }
    for (int i = 0; i < length; i++)
        if (before[i] < 0 || progress_of(&cycle[i]) != before[i])
            return false;
    return true;
}

/* The record. */

static json_t *describe_thread(JNIEnv *jni, const struct link *link)
{
    char name[THREAD_NAME_SIZE];
    const struct waiter waiter = waiter_with_id(link->java_id);
    const struct owner own = {.java = link->thread.java ? link->thread.java
                                                        : waiter_thread(jni, &waiter)};
    if (own.java)
        owner_name(jni, own, name);
    else
        thread_name(link->thread.thread, name);
    if (!name[0])
        (void)snprintf(name, sizeof(name), "#%lld", (long long)link->java_id);
    return jp_json_cstring(name);
}

static json_t *describe_lock(const struct link *link, const struct waiter *waiter)
{
    char signature[CLASS_NAME_SIZE] = "L";
    char name[CLASS_NAME_SIZE] = THREAD_UNKNOWN;
    if (link->awaited.signature) {
        class_name(link->awaited.signature, name);
    } else if (waiter->since && waiter->place->signature) {
        class_name(waiter->place->signature, name);
    } else if (monitor_class(link->awaited.monitor, sizeof(signature) - 2, signature + 1)) {
        const bool is_array = signature[1] == '[';
        if (!is_array)
            memcpy(signature + strlen(signature), ";", 2);
        class_name(signature + is_array, name);
    }
    return jp_json_cstring(name);
}

static struct stack read_stack(const struct link *link, const struct waiter *waiter)
{
    JNIEnv *its_jni = link->thread.thread ? link->thread.thread->jni : NULL;
    const uint32_t depth = samples_depth();
    JP_AUTO_FREE struct frame *frames = its_jni ? malloc((depth + 1) * sizeof(*frames)) : NULL;
    if (!frames)
        return waiter_stack(waiter);
    struct stack stack = {frames, 0};
    walker_walk_anchor(its_jni, false, &stack, depth + 1);
    stack_truncate(&stack, depth);
    return java_stack_copy(stack);
}

/* Outermost first. */
static json_t *describe_stack(JNIEnv *jni, struct stack stack)
{
    json_auto_t *inwards = samples_name_stack(jni, stack);
    json_t *names = json_array();
    for (size_t i = json_array_size(inwards); i-- > 0;)
        json_array_append(names, json_array_get(inwards, i));
    java_stack_free(&stack);
    return names;
}

/* The start of the wait that closed the cycle; or now, if a wait's start was not seen. */
static int64_t find_since(const struct link *cycle, int length, int64_t first_id)
{
    for (int i = 0; i < known_count; i++)
        if (known[i].first_id == first_id)
            return known[i].since_ms;
    const int64_t now = jp_monotonic_nanos();
    int64_t latest = 0;
    for (int i = 0; i < length; i++) {
        const int64_t since = waiter_with_id(cycle[i].java_id).since;
        latest = JP_MAX(latest, since ? since : now);
    }
    return jp_epoch_millis() - (now - latest) / JP_NANOS_PER_MILLI;
}

static void report(struct search *search, const struct link *cycle, int length, int first)
{
    JNIEnv *jni = search->jni;
    json_t *threads = json_array();
    for (int i = 0; i < length; i++) {
        const struct link *link = &cycle[(first + i) % length];
        const struct waiter waiter = waiter_with_id(link->java_id);
        json_array_append_new(
            threads, json_pack("{s:o, s:o, s:o, s:o}", "thread", describe_thread(jni, link), "lock",
                               describe_lock(link, &waiter), "heldBy",
                               describe_thread(jni, &cycle[(first + i + 1) % length]), "stack",
                               describe_stack(jni, read_stack(link, &waiter))));
    }
    const int64_t first_id = cycle[first].java_id;
    const int64_t since = JP_MIN(find_since(cycle, length, first_id), search->window->end_ms);
    search->cycles[search->cycle_count++] = (struct cycle){first_id, since, search->start};
    search->threads += length;
    sink_emit(search->sink, "Deadlock",
              json_pack("{s:I, s:I, s:I, s:o}", "startMillis", (json_int_t)search->window->start_ms,
                        "endMillis", (json_int_t)search->window->end_ms, "sinceMillis",
                        (json_int_t)since, "threads", threads));
    status_warn("a deadlock was found; `jvmpulse deadlocks` shows its threads and their stacks");
}

/* The search. */

static void confirm(struct search *search, struct link *cycle, int length)
{
    int first = 0;
    for (int i = 1; i < length; i++)
        if (cycle[i].java_id < cycle[first].java_id)
            first = i;
    for (int i = 0; i < search->cycle_count; i++)
        if (search->cycles[i].first_id == cycle[first].java_id)
            return;
    JNIEnv *jni = search->jni;
    bool is_true = false;
    for (int i = 0; i < TRIES && !is_true; i++) {
        if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK)
            return;
        is_true = is_true_at_once(jni, cycle, length);
        if (is_true && search->cycle_count < CYCLES_MAX)
            report(search, cycle, length, first);
        else if (is_true)
            status_dropped("deadlocks", 1);
        (*jni)->PopLocalFrame(jni, NULL);
    }
}

/* Many threads may wait for one monitor, whose owner takes a search of all threads to find. */
static bool was_followed(struct search *search, uintptr_t monitor)
{
    uintptr_t *noted = &search->monitors_followed[(monitor >> 8) % LOCKS_NOTED];
    const bool was = monitor && *noted == monitor;
    *noted = monitor;
    return was;
}

/* Many virtual threads may wait for one owner, whose own wait takes a search of all entries. */
static bool owner_was_followed(struct search *search, struct owner owner)
{
    const int64_t java_id = owner_java_id(search->jni, owner);
    int64_t *noted = &search->owners_followed[(uint64_t)java_id % LOCKS_NOTED];
    const bool was = *noted == java_id;
    *noted = java_id;
    return was;
}

static void follow_chain(struct search *search, struct owner next)
{
    JNIEnv *jni = search->jni;
    struct link chain[CHAIN_MAX];
    for (int length = 1; length <= CHAIN_MAX; length++) {
        chain[length - 1] = (struct link){.thread = next};
        next = follow(jni, &chain[length - 1], NULL);
        const int64_t next_id = next.marker ? 0 : owner_java_id(jni, next);
        /* A thread that seems to wait for itself has just got the lock. */
        if (!next_id || next_id == chain[length - 1].java_id)
            return;
        for (int i = 0; i < length; i++) {
            if (chain[i].java_id == next_id) {
                confirm(search, chain + i, length - i);
                return;
            }
        }
    }
}

/* A start is a slot of the registry, or for a virtual thread THREADS_MAX plus its wait's entry. */
static void search_from(struct search *search, uint32_t start)
{
    JNIEnv *jni = search->jni;
    search->start = start;
    struct thread *thread = start < THREADS_MAX ? &thread_registry.slots[start] : NULL;
    JNIEnv *its_jni = thread ? thread->jni : NULL;
    const struct waiter waiter =
        thread ? (struct waiter){0} : waiter_at((int)(start - THREADS_MAX));
    if (!its_jni && !waits_for_ever(&waiter))
        return;
    if (was_followed(search,
                     its_jni ? monitor_entered_by(java_thread_of(its_jni)) : waiter.awaited.id))
        return;
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        const struct owner first = thread ? (struct owner){.thread = thread}
                                          : lock_owner(jni, lock_in_entry(jni, &waiter), NULL);
        if (!first.marker && (thread || !owner_was_followed(search, first)))
            follow_chain(search, first);
        (*jni)->PopLocalFrame(jni, NULL);
    }
    jvm_clear_exception(jni);
}

/* A search that runs out of time is taken up at `next` in the next window. */
static void search_among(struct search *search, uint32_t first, uint32_t count, uint32_t *next)
{
    const int64_t deadline = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) + SEARCH_NS;
    for (uint32_t i = 1; i <= count; i++) {
        *next = (*next + 1) % count;
        search_from(search, first + *next);
        if (i % 8 == 0 && jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) > deadline) {
            status_dropped("deadlockSearches", 1);
            break;
        }
    }
}

int deadlocks_report(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    static uint32_t next_slot, next_entry;
    struct search search = {.jni = jni, .window = window, .sink = sink};
    memory_guard_check(false);
    /* So that a search that is cut off loses no cycle that it knew. */
    for (int i = 0; i < known_count; i++)
        search_from(&search, known[i].start);
    search_among(&search, 0, thread_registry.slots_used, &next_slot);
    search_among(&search, THREADS_MAX, (uint32_t)lock_waits_count(), &next_entry);
    memcpy(known, search.cycles, sizeof(known));
    known_count = search.cycle_count;
    return search.threads;
}
