/* The lock profile: waits for monitors, and parks on the locks of java.util.concurrent. */
#include "hotspot/java_stack.h"
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvm/threads.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "profilers/profiler.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

/*
 * Times the waits of threads for locks. The stack is read before the wait, and not while the lock
 * is held, and a wait that outlasts a window is charged to each window that it spans.
 */

enum wait_kind {
    WAIT_FOR_MONITOR,
    WAIT_IN_PARK
};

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
/* Its thread-local storage follows a virtual thread from carrier to carrier. */
static jvmtiEnv *lock_env;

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
    (*lock_env)->GetThreadLocalStorage(lock_env, NULL, &handle);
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
    (*lock_env)->SetThreadLocalStorage(lock_env, jvm_calling_thread(), (void *)handle);
}

/* The JVM is called with no entry locked, since it may stop this thread for any time. */
static struct stack read_stack(void)
{
    return samples_may_keep_stack() ? java_stack_read(NULL, samples_depth()) : (struct stack){0};
}

/* The calling thread is about to wait for a lock of the class with this signature. */
static void lock_wait_begin(const char *signature, enum wait_kind kind, int64_t now)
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

static void lock_wait_end(int64_t now)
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

/* Records all the time waited so far. */
static void lock_waits_flush(void)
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

/* The JVM's events, and the wrapper of Unsafe.park. */

static jfieldID park_blocker;
static _Atomic bool times_parks;

static char *signature_of(JNIEnv *jni, jobject object)
{
    char *signature = NULL;
    jclass class = (*jni)->GetObjectClass(jni, object);
    (*lock_env)->GetClassSignature(lock_env, class, &signature, NULL);
    (*jni)->DeleteLocalRef(jni, class);
    return signature;
}

static void JNICALL on_contended_enter(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject monitor)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    char *signature = signature_of(jni, monitor);
    if (signature)
        lock_wait_begin(signature, WAIT_FOR_MONITOR, now);
    jvm_free(signature);
    cost_callback_end(begun);
}

static void end_wait(void)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    lock_wait_end(now);
    cost_callback_end(begun);
}

static void JNICALL on_contended_entered(jvmtiEnv *env, JNIEnv *jni, jthread thread,
                                         jobject monitor)
{
    end_wait();
}

/* Threads also park on conditions, latches and futures, where they wait for work, not a lock. */
static const char *lock_behind(const char *blocker)
{
    static const char *const locks[] = {
        "Ljava/util/concurrent/locks/ReentrantLock;",
        "Ljava/util/concurrent/locks/ReentrantReadWriteLock;",
        "Ljava/util/concurrent/locks/StampedLock;",
        "Ljava/util/concurrent/Semaphore;",
    };
    for (size_t i = 0; i < JP_COUNT(locks); i++) {
        const size_t size = strlen(locks[i]) - 1;
        if (strncmp(blocker, locks[i], size) == 0 && (blocker[size] == '$' || blocker[size] == ';'))
            return locks[i];
    }
    return NULL;
}

static const char *lock_parked_on(JNIEnv *jni)
{
    jthread thread = NULL;
    if ((*lock_env)->GetCurrentThread(lock_env, &thread) || !thread)
        return NULL;
    jobject blocker = (*jni)->GetObjectField(jni, thread, park_blocker);
    char *signature = blocker ? signature_of(jni, blocker) : NULL;
    const char *lock = signature ? lock_behind(signature) : NULL;
    jvm_free(signature);
    return lock;
}

/* Tells whether the thread parks on a lock. */
static bool begin_park(JNIEnv *jni)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    const char *lock = lock_parked_on(jni);
    if (lock)
        lock_wait_begin(lock, WAIT_IN_PARK, now);
    cost_callback_end(begun);
    return lock != NULL;
}

static void JNICALL park(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time)
{
    const bool on_lock = times_parks && begin_park(jni);
    typedef void JNICALL function(JNIEnv *, jobject, jboolean, jlong);
    ((function *)natives_original(NATIVE_PARK))(jni, unsafe, absolute, time);
    if (on_lock)
        end_wait();
}

static void load(const struct options *options)
{
    const jvmtiEventCallbacks callbacks = {.MonitorContendedEnter = on_contended_enter,
                                           .MonitorContendedEntered = on_contended_entered};
    threads_load();
    lock_env =
        jvm_listen_shared(&(jvmtiCapabilities){.can_generate_monitor_events = 1}, &callbacks);
    natives_wrap(NATIVE_PARK, (void *)park);
}

/* The end of a wait stays switched on, since waits may be under way. */
static void stop(JNIEnv *jni)
{
    times_parks = false;
    jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, false);
}

static void start(JNIEnv *jni, const struct options *options)
{
    if (!options->lock || !samples_start(JP_KIND_LOCK, options, 0)) {
        stop(jni);
        return;
    }
    threads_start(jni);
    if (!jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, true) ||
        !jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, true)) {
        status_off("lock", "this JVM does not report contended monitors");
        return;
    }
    if (!park_blocker)
        park_blocker = jvm_thread_field(jni, "parkBlocker", "Ljava/lang/Object;");
    times_parks = park_blocker && natives_install(jni, NATIVE_PARK);
    if (!times_parks)
        status_off("parks", "waits for java.util.concurrent locks cannot be seen in this JVM");
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    /* They park by unmounting, and an event for that would slow every virtual thread down. */
    if (times_parks && virtual_threads_in_use(jni))
        status_off("virtualThreadParks", "the lock profile lacks the waits of virtual threads for "
                                         "java.util.concurrent locks, unless they are pinned");
    if (times_parks && natives_restore(jni, NATIVE_PARK))
        status_warn("another profiler had taken over Unsafe.park; the lock profile lacks the waits "
                    "for java.util.concurrent locks of that time");
    lock_waits_flush();
    samples_drain(JP_KIND_LOCK, jni, window, sink);
}

const struct profiler lock_profiler = {
    .name = "lock",
    .load = load,
    .start = start,
    .drain = drain,
    .stop = stop,
};
