#include "profilers/lock_waits.h"

#include "hotspot/java_stack.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

#define WAITS_MAX 8192
/*
 * Where a stack is dear to read, a wait that follows a read this soon borrows that stack. If it
 * turns out to be a long one, it gets its own when it ends.
 */
#define BORROW_WITHIN_NS (20 * JP_NANOS_PER_MILLI)
#define LONG_WAIT_NS (2 * JP_NANOS_PER_MILLI)

/*
 * A thread keeps its entry between waits, until a flush or another thread finds it idle. So none
 * needs to be freed when a thread ends, which the JVM does not announce for virtual ones.
 */
struct thread_wait {
    pthread_mutex_t lock;
    uint32_t ticket; /* Changes with the owner. */
    uint32_t labels_version;
    int64_t since; /* 0 unless the owner is waiting. */
    int64_t read_at;
    bool borrows; /* The stack may not be that of the wait under way. */
    uint64_t weight;
    uint64_t count;
    struct stack stack;
    char *signature;
    struct label_set *labels;
    const struct thread *owner; /* Or NULL. */
};

static struct thread_wait waits[WAITS_MAX]; /* A mutex of zeroes is an unlocked one. */
static _Atomic uint32_t claims;             /* Since the last flush. */
static uint32_t waits_used;
static _Atomic uint64_t untimed;
static jvmtiEnv *storage;

void lock_waits_init(jvmtiEnv *env)
{
    storage = env;
}

static void flush(struct thread_wait *wait)
{
    if (wait->weight == 0)
        return;
    const struct sample sample = {.stack = wait->stack,
                                  .marker = "[table_full]",
                                  .leaf_class = wait->signature,
                                  .labels = wait->labels,
                                  .weight = wait->weight,
                                  .count = wait->count};
    sample_record(JP_KIND_LOCK, &sample);
    wait->weight = wait->count = 0;
}

static void clear(struct thread_wait *wait)
{
    flush(wait);
    java_stack_free(&wait->stack);
    free(wait->signature);
    free(wait->labels);
    wait->signature = NULL;
    wait->labels = NULL;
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

static struct thread_wait *claim(uintptr_t *handle)
{
    for (int tries = 0; tries < WAITS_MAX; tries++) {
        const uint32_t index = claims++ % WAITS_MAX;
        struct thread_wait *wait = &waits[index];
        pthread_mutex_lock(&wait->lock);
        if (!wait->since) {
            clear(wait);
            *handle = (uintptr_t)++wait->ticket << 32 | (index + 1);
            return wait;
        }
        pthread_mutex_unlock(&wait->lock);
    }
    return NULL;
}

static uintptr_t own_handle(void)
{
    void *handle = NULL;
    (*storage)->GetThreadLocalStorage(storage, NULL, &handle);
    return (uintptr_t)handle;
}

static void begin(struct thread_wait *wait, int64_t since)
{
    wait->since = wait->read_at = since;
    wait->borrows = false;
}

static bool same_stack(struct stack a, struct stack b)
{
    return a.depth == b.depth &&
           (a.depth == 0 || memcmp(a.frames, b.frames, a.depth * sizeof(*a.frames)) == 0);
}

static bool is_same_lock(const struct thread_wait *wait, const char *signature)
{
    return wait->signature && strcmp(wait->signature, signature) == 0 &&
           (!wait->owner || wait->owner->labels_version == wait->labels_version);
}

static bool borrow(uintptr_t handle, const char *signature, int64_t now)
{
    struct thread_wait *wait = java_stack_is_cheap() ? NULL : lock_own(handle);
    if (!wait)
        return false;
    const bool borrows = now - wait->read_at < BORROW_WITHIN_NS && is_same_lock(wait, signature);
    wait->borrows = borrows;
    wait->since = borrows ? now : 0;
    pthread_mutex_unlock(&wait->lock);
    return borrows;
}

/* Waits at one place add up in the thread's entry, and reach the table together. */
static bool resume(uintptr_t handle, const char *signature, struct stack stack, int64_t since)
{
    struct thread_wait *wait = lock_own(handle);
    if (!wait)
        return false;
    const bool same = is_same_lock(wait, signature) && same_stack(wait->stack, stack);
    if (same)
        begin(wait, since);
    pthread_mutex_unlock(&wait->lock);
    return same;
}

/* Takes over the stack. */
static void begin_anew(uintptr_t handle, const char *signature, struct stack stack, int64_t since)
{
    struct label_set labels;
    const struct thread *owner = thread_of_event();
    const uint32_t labels_version = owner ? owner->labels_version : 0;
    thread_labels(owner, &labels);

    struct thread_wait *wait = lock_own(handle);
    if (!wait && !(wait = claim(&handle))) {
        untimed++;
        java_stack_free(&stack);
        return;
    }
    clear(wait);
    wait->stack = stack;
    wait->signature = strdup(signature);
    wait->labels = label_set_clone(&labels);
    wait->owner = owner;
    wait->labels_version = labels_version;
    begin(wait, since);
    pthread_mutex_unlock(&wait->lock);
    (*storage)->SetThreadLocalStorage(storage, jvm_calling_thread(), (void *)handle);
}

/* The JVM is called with no entry locked, since it may stop this thread for any time. */
static struct stack read_stack(void)
{
    return samples_may_keep_stack() ? java_stack_read(NULL, samples_depth()) : (struct stack){0};
}

void lock_wait_begin(const char *signature, enum wait_kind kind, int64_t now)
{
    const uintptr_t handle = own_handle();
    if (borrow(handle, signature, now))
        return;
    struct stack stack = read_stack();
    /* A thread is blocked on a monitor from before it is described, but parks only afterwards. */
    const int64_t since = kind == WAIT_FOR_MONITOR ? now : jp_monotonic_nanos();
    if (resume(handle, signature, stack, since))
        java_stack_free(&stack);
    else
        begin_anew(handle, signature, stack, since);
}

void lock_wait_end(int64_t now)
{
    struct thread_wait *wait = lock_own(own_handle());
    if (!wait)
        return;
    /* An entry keeps its owner while a wait is under way. */
    if (wait->since && wait->borrows && now - wait->since >= LONG_WAIT_NS) {
        pthread_mutex_unlock(&wait->lock);
        const struct stack stack = read_stack();
        pthread_mutex_lock(&wait->lock);
        flush(wait);
        java_stack_free(&wait->stack);
        wait->stack = stack;
        wait->read_at = now;
    }
    if (wait->since) {
        wait->weight += JP_MAX(now - wait->since, 0); /* A flush may have come between. */
        wait->count++;
        wait->since = 0;
    }
    pthread_mutex_unlock(&wait->lock);
}

/* A wait that has no stack of its own yet does not go under another's. */
static void flush_under_way(struct thread_wait *wait)
{
    const int64_t now = jp_monotonic_nanos();
    if (wait->borrows && now - wait->since >= LONG_WAIT_NS) {
        const struct sample sample = {.marker = "[unsampled]",
                                      .leaf_class = wait->signature,
                                      .labels = wait->labels,
                                      .weight = now - wait->since};
        sample_record(JP_KIND_LOCK, &sample);
    } else {
        wait->weight += now - wait->since;
    }
    wait->since = now;
    flush(wait);
}

void lock_waits_flush(void)
{
    /* Claims start again at the first entry, so that few pages are ever touched. */
    const uint32_t claimed = atomic_exchange(&claims, 0);
    waits_used = JP_MAX(waits_used, JP_MIN(claimed, WAITS_MAX));
    for (uint32_t i = 0; i < waits_used; i++) {
        struct thread_wait *wait = &waits[i];
        pthread_mutex_lock(&wait->lock);
        if (wait->since) {
            flush_under_way(wait);
        } else {
            clear(wait);
            wait->ticket++;
        }
        pthread_mutex_unlock(&wait->lock);
    }
    status_dropped("lockWaits", atomic_exchange(&untimed, 0));
}
