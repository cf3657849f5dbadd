#include "sampling/loans.h"

#include "arch/memory.h"
#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/status.h"

#include <pthread.h>

#define LOANS_MAX 4096
#define LOANS_REACH 32

/*
 * Any borrow may be the one that leaks, so each gets its innermost frames. Those frames also tell
 * callers apart, and each caller gets whole stacks at a limited rate. So a busy one costs little,
 * and takes nothing from the others.
 */
#define INNER_FRAMES 16
#define CALLERS 1024
#define WHOLE_STACK_EVERY_NS (5 * JP_NANOS_PER_MILLI)
#define BURST 200
/* Without the fault guard a walk takes system calls, so all callers together get few. */
#define DEAR_STACK_EVERY_NS (50 * JP_NANOS_PER_MILLI)
#define GUARD_CHECK_EVERY_NS JP_NANOS_PER_MILLI

struct loan {
    pthread_mutex_t lock;
    struct sighting borrower;
};

static _Atomic bool is_following;
/* A pool's id above a connection's, within LOANS_REACH places after the latter; or 0. */
static _Atomic uint64_t keys[LOANS_MAX];
static struct loan loans[LOANS_MAX];
/* For each caller, the time up to which it has used its allowance. */
static _Atomic int64_t allowance_used_until[CALLERS];

static uint64_t key_of(uint32_t pool, uint32_t connection)
{
    return (uint64_t)pool << 32 | connection;
}

/* Among the places for `key`, the first that has `wanted`. It is returned locked; or -1. */
static int lock_slot(uint64_t key, uint64_t wanted)
{
    for (uint32_t i = 0; i < LOANS_REACH; i++) {
        const uint32_t slot = ((uint32_t)key + i) % LOANS_MAX;
        if (keys[slot] != wanted)
            continue;
        pthread_mutex_lock(&loans[slot].lock);
        if (keys[slot] == wanted)
            return (int)slot;
        pthread_mutex_unlock(&loans[slot].lock);
    }
    return -1;
}

static void fill_and_unlock(int slot, uint64_t key, struct sighting borrower)
{
    sighting_replace(&loans[slot].borrower, borrower);
    atomic_store_explicit(&keys[slot], key, memory_order_relaxed);
    pthread_mutex_unlock(&loans[slot].lock);
}

static bool is_allowed(_Atomic int64_t *used_until, int64_t every_ns, int64_t now)
{
    const int64_t next = JP_MAX(*used_until, now - BURST * every_ns) + every_ns;
    if (next <= now)
        *used_until = next;
    return next <= now;
}

/* Checking the guard would cost as much as the short walk, so one check serves many of them. */
static bool can_walk_cheaply(int64_t now)
{
    static _Atomic int64_t checked_at;
    if (now - checked_at > GUARD_CHECK_EVERY_NS) {
        memory_guard_check(false);
        checked_at = now;
    }
    return java_stack_is_cheap();
}

static struct stack read_stack(JNIEnv *jni, int64_t now)
{
    static _Atomic int64_t dear_used_until;
    const uint32_t depth = samples_depth();
    if (!can_walk_cheaply(now))
        return is_allowed(&dear_used_until, DEAR_STACK_EVERY_NS, now)
                   ? java_stack_read_beyond(ADVICE_FRAMES, depth)
                   : (struct stack){0};

    struct frame frames[ADVICE_FRAMES + INNER_FRAMES + 1];
    struct stack inner = {frames, 0};
    walker_walk_anchor(jni, true, &inner, JP_COUNT(frames));
    const uint64_t caller = hash_bytes((const char *)frames, inner.depth * sizeof(*frames));
    if (inner.depth <= ADVICE_FRAMES ||
        is_allowed(&allowance_used_until[(caller >> 32) % CALLERS], WHOLE_STACK_EVERY_NS, now))
        return java_stack_read_beyond(ADVICE_FRAMES, depth);
    inner = (struct stack){frames + ADVICE_FRAMES, inner.depth - ADVICE_FRAMES};
    stack_truncate(&inner, JP_MIN(INNER_FRAMES, depth));
    return java_stack_copy(inner);
}

void loan_begin(JNIEnv *jni, uint32_t pool, uint32_t connection, int64_t now)
{
    if (!is_following)
        return;
    const struct thread *thread = thread_of_event();
    struct label_set labels;
    thread_labels(thread, &labels);
    struct sighting borrower = {.marker = "[table_full]", .labels = label_set_clone(&labels)};
    if (samples_may_keep_stack()) {
        borrower.stack = read_stack(jni, now);
        borrower.marker = "[unsampled]";
    }
    borrower.origin = origin_of(thread);
    const uint64_t key = key_of(pool, connection);
    int slot = lock_slot(key, key);
    if (slot < 0)
        slot = lock_slot(key, 0);
    if (slot >= 0) {
        fill_and_unlock(slot, key, borrower);
    } else {
        sighting_replace(&borrower, (struct sighting){0});
        status_dropped("loans", 1);
    }
}

void loan_end(uint32_t pool, uint32_t connection)
{
    const uint64_t key = key_of(pool, connection);
    const int slot = lock_slot(key, key);
    if (slot >= 0)
        fill_and_unlock(slot, 0, (struct sighting){0});
}

void loans_follow(bool on)
{
    if (atomic_exchange(&is_following, on) == on)
        return;
    for (int slot = 0; slot < LOANS_MAX; slot++) {
        if (keys[slot]) {
            pthread_mutex_lock(&loans[slot].lock);
            fill_and_unlock(slot, 0, (struct sighting){0});
        }
    }
}

struct sighting loan_at(uint32_t pool, uint32_t connections, uint32_t turn)
{
    uint16_t slots[LOANS_MAX];
    uint32_t count = 0;
    for (uint32_t slot = 0; slot < LOANS_MAX; slot++)
        if (atomic_load_explicit(&keys[slot], memory_order_relaxed) >> 32 == pool)
            slots[count++] = (uint16_t)slot;
    const uint32_t index = count ? turn % JP_MAX(connections, count) : 0;
    if (index >= count)
        return (struct sighting){0};

    struct loan *loan = &loans[slots[index]];
    struct sighting copy = {0};
    pthread_mutex_lock(&loan->lock);
    if (keys[slots[index]] >> 32 == pool) {
        copy = loan->borrower;
        copy.stack = java_stack_copy(copy.stack);
        copy.labels = copy.labels ? label_set_clone(copy.labels) : NULL;
    }
    pthread_mutex_unlock(&loan->lock);
    return copy;
}
