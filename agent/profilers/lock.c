/* The lock profile: waits for monitors, and parks on the locks of java.util.concurrent. */
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvm/threads.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "profilers/lock_waits.h"
#include "profilers/profiler.h"
#include "sampling/samples.h"
#include "support/cost.h"
#include "support/status.h"

#include <string.h>

static jvmtiEnv *lock_env;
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
    lock_waits_init(lock_env);
    natives_wrap(NATIVE_PARK, (void *)park);
}

static bool find_park_blocker(JNIEnv *jni)
{
    jclass thread = jvm_boot_class(jni, "java/lang/Thread");
    if (thread)
        park_blocker = (*jni)->GetFieldID(jni, thread, "parkBlocker", "Ljava/lang/Object;");
    return !jvm_clear_exception(jni);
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
    times_parks = (park_blocker || find_park_blocker(jni)) && natives_install(jni, NATIVE_PARK);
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
