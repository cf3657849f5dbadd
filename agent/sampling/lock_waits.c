/*
 * The stack is read before the wait, and not while the lock is held. A wait that outlasts a window
 * is charged to each window that it spans.
 */
#include "sampling/lock_waits.h"

#include "hotspot/java_stack.h"
#include "hotspot/methods.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "sampling/origin.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/cost.h"
#include "support/status.h"

#include <linux/futex.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Where a stack is dear to read, a wait that follows a read this soon borrows that stack. If it
 * turns out to be a long one, it gets its own when it ends.
 */
#define BORROW_WITHIN_NS (20 * JP_NANOS_PER_MILLI)
#define LONG_WAIT_NS (2 * JP_NANOS_PER_MILLI)
/* Shorter waits count in their calls only by chance; see origin_thin(). */
#define LEAST_WEIGHT_OF_CALL_NS JP_NANOS_PER_MILLI
/* A pool announces a wait also when it has a connection at hand. No thread sleeps this briefly. */
#define LEAST_POOL_WAIT_NS 20000
/* Enough to get past the JDK's own frames in a park. */
#define PLACE_FRAMES 8
#define EXEMPT_MAX 4

/*
 * A thread keeps its entry between waits, until a flush or another thread finds it idle. So none
 * needs to be freed when a thread ends, which the JVM does not announce for virtual ones.
 */
struct thread_wait {
    pthread_mutex_t lock;
    uint32_t ticket; /* Changes with the owner. */
    uint32_t labels_version;
    int64_t since; /* 0 unless the owner is waiting. A flush moves it on. */
    int64_t read_at;
    struct jp_totals added_up; /* Waits that count in no call. */
    struct jp_totals in_call;  /* The latest wait, if it does. */
    struct stack stack;
    char *signature;
    struct label_set *labels;
    struct origin origin;       /* Of the latest wait. */
    const struct thread *owner; /* Or NULL. */

    struct awaited awaited;
    uint64_t serial; /* Changes with each wait. */
    jweak java;
    uint32_t java_readers; /* The entry keeps its owner while there are any. */
    bool borrows;          /* The stack may not be that of the wait under way. */
    bool spans_windows;    /* The latest wait does. */

    /* These are also read without the lock. */
    _Atomic int64_t java_id;
    _Atomic int64_t began;
    _Atomic int64_t placed_until; /* Its place has the wait up to here. 0 between waits. */
    struct wait_place *_Atomic place;
};

_Atomic bool lock_waits_are_timed;

static struct thread_wait waits[WAITS_MAX]; /* A mutex of zeroes is an unlocked one. */
static _Atomic uint32_t claims;             /* Since the last flush. */
static _Atomic uint32_t waits_used;
static _Atomic uint64_t untimed;
/* Its thread-local storage follows a virtual thread from carrier to carrier. */
static jvmtiEnv *storage_env;
/* A futex: 1 from lock_waits_expect() until the next wait begins. */
static _Atomic int32_t is_quiet;

/* Places. */

struct wait_place wait_places[WAIT_PLACES];
_Atomic uint32_t wait_places_used = 1;

/* Is taken after an entry's lock. */
static pthread_mutex_t places_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t place_keys[WAIT_PLACES]; /* 0 for a free one. */
static _Atomic uint64_t unplaced;

static uint64_t place_key(const char *signature, enum wait_kind kind, struct stack stack)
{
    const size_t frames = kind == WAIT_FOR_SHARED_LOCK ? 0 : JP_MIN(stack.depth, PLACE_FRAMES);
    const uint64_t class = hash_bytes(signature, strlen(signature)) + 2 * (uint64_t)kind;
    return (class ^ hash_bytes((const char *)stack.frames, frames * sizeof(struct frame))) | 1;
}

static uint32_t find_place(uint64_t key)
{
    uint32_t found = wait_places_used % WAIT_PLACES;
    for (uint32_t i = wait_places_used - 1; i > 0; i--) {
        if (place_keys[i] == key)
            return i;
        if (!place_keys[i])
            found = i;
    }
    return found;
}

static struct wait_place *take_place(const char *signature, enum wait_kind kind, struct stack stack)
{
    const uint64_t key = place_key(signature, kind, stack);
    pthread_mutex_lock(&places_lock);
    const uint32_t index = find_place(key);
    struct wait_place *place = &wait_places[index];
    if (index && !place_keys[index]) {
        place_keys[index] = key;
        place->kind = kind;
        place->signature = strdup(signature);
        wait_places_used = JP_MAX(wait_places_used, index + 1);
    }
    place->users++;
    pthread_mutex_unlock(&places_lock);
    if (!index)
        unplaced++;
    return place;
}

static void leave_place(struct wait_place *place)
{
    if (!place)
        return;
    pthread_mutex_lock(&places_lock);
    place->users--;
    pthread_mutex_unlock(&places_lock);
}

void wait_places_release(void)
{
    pthread_mutex_lock(&places_lock);
    for (uint32_t i = 1; i < wait_places_used; i++) {
        if (wait_places[i].users || wait_places[i].pending_ns)
            continue;
        free(wait_places[i].signature);
        wait_places[i].signature = NULL;
        place_keys[i] = 0;
    }
    pthread_mutex_unlock(&places_lock);
    status_dropped("holderPlaces", atomic_exchange(&unplaced, 0));
}

/* Entries. */

static void record(const struct thread_wait *wait, struct jp_totals *totals, struct origin origin)
{
    if (totals->weight == 0)
        return;
    const struct sample sample = {.stack = wait->stack,
                                  .marker = "[table_full]",
                                  .leaf_class = wait->signature,
                                  .labels = wait->labels,
                                  .origin = origin,
                                  .weight = totals->weight,
                                  .count = totals->count};
    sample_record(JP_KIND_LOCK, &sample);
    *totals = (struct jp_totals){0};
}

static void flush(struct thread_wait *wait)
{
    record(wait, &wait->added_up, origin_without_call(wait->origin));
    record(wait, &wait->in_call, wait->origin);
}

static void clear(struct thread_wait *wait)
{
    flush(wait);
    java_stack_free(&wait->stack);
    free(wait->signature);
    free(wait->labels);
    leave_place(wait->place);
    wait->signature = NULL;
    wait->labels = NULL;
    wait->place = NULL;
}

/* Takes the entry from its owner. Returns a reference to delete once the entry is unlocked. */
static jweak vacate(struct thread_wait *wait)
{
    jweak java = wait->java;
    clear(wait);
    wait->ticket++;
    wait->java = NULL;
    wait->java_id = 0;
    return java;
}

/* A handle is an entry's number and its ticket; 0 is none. Returns the entry locked, or NULL. */
static struct thread_wait *lock_own(uintptr_t handle)
{
    if (!handle)
        return NULL;
    struct thread_wait *wait = &waits[(uint32_t)handle - 1];
    pthread_mutex_lock(&wait->lock);
    if (wait->ticket == handle >> 32)
        return wait;
    pthread_mutex_unlock(&wait->lock);
    return NULL;
}

static struct thread_wait *claim(uintptr_t *handle, jweak *former)
{
    for (int tries = 0; tries < WAITS_MAX; tries++) {
        const uint32_t index = claims++ % WAITS_MAX;
        struct thread_wait *wait = &waits[index];
        pthread_mutex_lock(&wait->lock);
        if (!wait->since && !wait->java_readers) {
            *former = vacate(wait);
            *handle = (uintptr_t)wait->ticket << 32 | (index + 1);
            for (uint32_t used = waits_used; used <= index;)
                atomic_compare_exchange_weak(&waits_used, &used, index + 1);
            return wait;
        }
        pthread_mutex_unlock(&wait->lock);
    }
    return NULL;
}

static uintptr_t own_handle(void)
{
    void *handle = NULL;
    (*storage_env)->GetThreadLocalStorage(storage_env, NULL, &handle);
    return (uintptr_t)handle;
}

/* A wait that is about to begin. */
struct new_wait {
    uintptr_t handle;
    const char *signature;
    struct awaited awaited;
    const struct thread *thread;
    struct origin origin;
    struct stack stack;
    int64_t since;
};

/* What has added up is recorded now, and not at the end of a wait, where the lock is held. */
static void begin(struct thread_wait *wait, const struct new_wait *next, bool borrows)
{
    if (wait->in_call.weight || wait->origin.endpoint != next->origin.endpoint)
        flush(wait);
    wait->origin = next->origin;
    wait->awaited = next->awaited;
    wait->borrows = borrows;
    wait->spans_windows = false;
    wait->serial++;
    wait->since = next->since;
    if (!borrows)
        wait->read_at = next->since;
    atomic_store_explicit(&wait->began, next->since, memory_order_relaxed);
    /* Publishes the place to lock_waits_draw(). */
    atomic_store_explicit(&wait->placed_until, next->since, memory_order_release);
    wait->place->waiters++;
}

static bool same_stack(struct stack a, struct stack b)
{
    return a.depth == b.depth &&
           (a.depth == 0 || memcmp(a.frames, b.frames, a.depth * sizeof(*a.frames)) == 0);
}

static bool is_same_lock(const struct thread_wait *wait, const struct new_wait *next)
{
    return wait->signature && strcmp(wait->signature, next->signature) == 0 &&
           wait->awaited.kind == next->awaited.kind &&
           (!wait->owner || wait->owner->labels_version == wait->labels_version);
}

static bool borrow(struct new_wait *next)
{
    struct thread_wait *wait = java_stack_is_cheap() ? NULL : lock_own(next->handle);
    if (!wait)
        return false;
    const bool borrows =
        !wait->since && next->since - wait->read_at < BORROW_WITHIN_NS && is_same_lock(wait, next);
    if (borrows) {
        next->origin = origin_unmarked(next->thread);
        begin(wait, next, true);
    }
    pthread_mutex_unlock(&wait->lock);
    return borrows;
}

/* Takes over the stack. */
static void begin_anew(struct thread_wait *wait, struct new_wait *next)
{
    struct label_set labels;
    clear(wait);
    wait->owner = next->thread;
    wait->labels_version = next->thread ? next->thread->labels_version : 0;
    thread_labels(next->thread, &labels);
    wait->labels = label_set_clone(&labels);
    wait->signature = strdup(next->signature);
    wait->place = take_place(next->signature, next->awaited.kind, next->stack);
    wait->stack = next->stack;
    next->stack = (struct stack){0};
    begin(wait, next, false);
}

static void abandon(struct thread_wait *wait)
{
    wait->place->waiters--;
    wait->since = 0;
}

/* Waits at one place add up in the thread's entry, and reach the table together. */
static bool begin_in_own_entry(struct new_wait *next)
{
    struct thread_wait *wait = lock_own(next->handle);
    if (!wait)
        return false;
    if (!wait->since || next->awaited.source >= wait->awaited.source) {
        if (wait->since)
            abandon(wait);
        if (is_same_lock(wait, next) && same_stack(wait->stack, next->stack))
            begin(wait, next, false);
        else
            begin_anew(wait, next);
    }
    pthread_mutex_unlock(&wait->lock);
    return true;
}

static void begin_in_new_entry(JNIEnv *jni, struct new_wait *next)
{
    jthread current = NULL;
    (*storage_env)->GetCurrentThread(storage_env, &current);
    jweak java = current ? (*jni)->NewWeakGlobalRef(jni, current) : NULL;
    jweak unused = java;
    struct thread_wait *wait = claim(&next->handle, &unused);
    if (wait) {
        wait->java = java;
        wait->java_id = origin_java_id(next->thread);
        begin_anew(wait, next);
        pthread_mutex_unlock(&wait->lock);
        (*storage_env)
            ->SetThreadLocalStorage(storage_env, jvm_calling_thread(), (void *)next->handle);
    } else {
        untimed++;
    }
    if (unused)
        (*jni)->DeleteWeakGlobalRef(jni, unused);
}

/* The JVM is called with no entry locked, since it may stop this thread for any time. */
static struct stack read_stack(enum wait_source source)
{
    static const uint32_t skipped[] = {
        [WAIT_IN_VIRTUAL_PARK] = ADVICE_FRAMES, [WAIT_IN_POOL] = ADVICE_FRAMES + 1};
    if (!samples_may_keep_stack())
        return (struct stack){0};
    return java_stack_read_beyond(skipped[source], samples_depth());
}

static struct {
    const char *class_name;
    const char *method;
} exempt[EXEMPT_MAX];
static size_t exempt_count;

void lock_waits_exempt(const char *class_name, const char *method)
{
    if (exempt_count < EXEMPT_MAX) {
        exempt[exempt_count].class_name = class_name;
        exempt[exempt_count++].method = method;
    }
}

static bool is_exempt(struct stack stack)
{
    for (uint32_t i = 0; i < JP_MIN(stack.depth, PLACE_FRAMES); i++)
        for (size_t j = 0; stack.frames[i].type == FRAME_JAVA && j < exempt_count; j++)
            if (method_is(stack.frames[i].id, exempt[j].class_name, exempt[j].method))
                return true;
    return false;
}

void lock_waits_init(jvmtiEnv *env)
{
    storage_env = env;
}

void lock_wait_begin(JNIEnv *jni, const char *signature, struct awaited awaited, int64_t now)
{
    const struct thread *thread = thread_of_event();
    struct new_wait next = {own_handle(), signature, awaited, thread, .since = now};
    if (!borrow(&next)) {
        next.stack = read_stack(awaited.source);
        next.origin = origin_unmarked(thread);
        /* A thread is blocked on a monitor before it is described, but parks only afterwards. */
        if (awaited.kind != WAIT_FOR_MONITOR)
            next.since = jp_monotonic_nanos();
        const bool is_for_work = awaited.kind == WAIT_FOR_SHARED_LOCK && is_exempt(next.stack);
        if (!is_for_work && !begin_in_own_entry(&next))
            begin_in_new_entry(jni, &next);
        java_stack_free(&next.stack);
    }
    if (awaited.kind != WAIT_FOR_SHARED_LOCK && is_quiet)
        lock_waits_wake();
}

static void end(struct thread_wait *wait, int64_t now)
{
    const int64_t placed_until = atomic_exchange(&wait->placed_until, 0);
    if (wait->awaited.kind != WAIT_FOR_POOL || now - wait->began >= LEAST_POOL_WAIT_NS) {
        /* A flush or a draw may have come between. */
        const uint64_t nanos = JP_MAX(now - wait->since, 0);
        wait->place->pending_ns += now - placed_until;
        wait->origin =
            origin_thin(wait->origin, nanos, wait->spans_windows ? 0 : LEAST_WEIGHT_OF_CALL_NS);
        jp_totals_add(wait->origin.java_id ? &wait->in_call : &wait->added_up,
                      &(struct jp_sample){.weight = nanos, .count = 1});
    }
    abandon(wait);
}

static void end_own(enum wait_source source, int64_t now)
{
    struct thread_wait *wait = lock_own(own_handle());
    if (!wait)
        return;
    const bool ends = wait->since && wait->awaited.source == source;
    /* An entry keeps its owner while a wait is under way. */
    if (ends && wait->borrows && now - wait->since >= LONG_WAIT_NS) {
        pthread_mutex_unlock(&wait->lock);
        const struct stack stack = read_stack(source);
        pthread_mutex_lock(&wait->lock);
        flush(wait);
        java_stack_free(&wait->stack);
        wait->stack = stack;
        wait->read_at = now;
    }
    if (ends)
        end(wait, now);
    pthread_mutex_unlock(&wait->lock);
}

void lock_wait_end(enum wait_source source)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    end_own(source, now);
    cost_callback_end(begun);
}

/* A wait that has no stack of its own yet does not go under another's. */
static void flush_under_way(struct thread_wait *wait)
{
    const int64_t now = jp_monotonic_nanos();
    wait->spans_windows = true;
    if (wait->borrows && now - wait->since >= LONG_WAIT_NS) {
        const struct sample sample = {.marker = "[unsampled]",
                                      .leaf_class = wait->signature,
                                      .labels = wait->labels,
                                      .origin = wait->origin,
                                      .weight = now - wait->since};
        sample_record(JP_KIND_LOCK, &sample);
    } else {
        wait->in_call.weight += now - wait->since;
    }
    wait->since = now;
    flush(wait);
}

void lock_waits_flush(JNIEnv *jni)
{
    /* Claims start again at the first entry, so that few pages are ever touched. */
    claims = 0;
    for (uint32_t i = 0; i < waits_used; i++) {
        struct thread_wait *wait = &waits[i];
        jweak unused = NULL;
        pthread_mutex_lock(&wait->lock);
        if (wait->since)
            flush_under_way(wait);
        else if (wait->java_readers || !jni)
            flush(wait);
        else
            unused = vacate(wait);
        pthread_mutex_unlock(&wait->lock);
        if (unused)
            (*jni)->DeleteWeakGlobalRef(jni, unused);
    }
    status_dropped("lockWaits", atomic_exchange(&untimed, 0));
}

/* What other threads see. */

/* It takes no entry's lock, so that it cannot hold up a thread that has just got a lock. */
int64_t lock_waits_draw(int drawn[WAIT_PLACES])
{
    static unsigned seed;
    uint16_t seen[WAIT_PLACES] = {0};
    memset(drawn, -1, WAIT_PLACES * sizeof(*drawn));
    const int64_t now = jp_monotonic_nanos();
    int64_t latest = 0;
    for (uint32_t i = 0; i < waits_used; i++) {
        struct thread_wait *wait = &waits[i];
        int64_t until = wait->placed_until;
        struct wait_place *place = until ? wait->place : NULL;
        /* If the exchange succeeds the wait is the same, and so was the place. */
        if (!place ||
            !atomic_compare_exchange_strong(&wait->placed_until, &until, JP_MAX(now, until)))
            continue;
        place->pending_ns += JP_MAX(now - until, 0);
        if (place->kind == WAIT_FOR_SHARED_LOCK)
            continue;
        if (rand_r(&seed) % ++seen[place - wait_places] == 0)
            drawn[place - wait_places] = (int)i;
        latest = JP_MAX(latest, wait->began);
    }
    return latest;
}

void lock_waits_expect(void)
{
    is_quiet = 1;
}

void lock_waits_await(int64_t nanos)
{
    const struct timespec timeout = jp_timespec(nanos);
    syscall(SYS_futex, &is_quiet, FUTEX_WAIT_PRIVATE, 1, nanos < 0 ? NULL : &timeout, NULL, 0);
}

void lock_waits_wake(void)
{
    if (atomic_exchange(&is_quiet, 0))
        syscall(SYS_futex, &is_quiet, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

int lock_waits_count(void)
{
    return (int)waits_used;
}

struct waiter waiter_at(int entry)
{
    struct thread_wait *wait = &waits[entry];
    pthread_mutex_lock(&wait->lock);
    const struct waiter waiter = {.entry = entry,
                                  .serial = wait->serial,
                                  .java_id = wait->java_id,
                                  .since = wait->since ? wait->began : 0,
                                  .awaited = wait->awaited,
                                  .place = wait->place};
    pthread_mutex_unlock(&wait->lock);
    return waiter;
}

struct waiter waiter_with_id(int64_t java_id)
{
    for (int i = 0; java_id && i < lock_waits_count(); i++) {
        const struct waiter waiter =
            waits[i].java_id == java_id ? waiter_at(i) : (struct waiter){0};
        if (waiter.java_id == java_id)
            return waiter;
    }
    return (struct waiter){0};
}

bool waiter_still_waits(const struct waiter *waiter)
{
    const struct waiter now = waiter_at(waiter->entry);
    return waiter->since && now.since && now.serial == waiter->serial;
}

jthread waiter_thread(JNIEnv *jni, const struct waiter *waiter)
{
    struct thread_wait *wait = &waits[waiter->entry];
    pthread_mutex_lock(&wait->lock);
    jweak java = waiter->java_id && wait->java_id == waiter->java_id ? wait->java : NULL;
    wait->java_readers++;
    pthread_mutex_unlock(&wait->lock);
    jthread thread = java ? (*jni)->NewLocalRef(jni, java) : NULL;
    pthread_mutex_lock(&wait->lock);
    wait->java_readers--;
    pthread_mutex_unlock(&wait->lock);
    return thread;
}

struct stack waiter_stack(const struct waiter *waiter)
{
    struct thread_wait *wait = &waits[waiter->entry];
    pthread_mutex_lock(&wait->lock);
    const bool is_own = waiter->since && wait->serial == waiter->serial && !wait->borrows;
    const struct stack stack = java_stack_copy(is_own ? wait->stack : (struct stack){0});
    pthread_mutex_unlock(&wait->lock);
    return stack;
}
