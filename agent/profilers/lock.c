/*
 * The lock profiler: the JVM's events for monitors, and the wrapper of Unsafe.park for the locks of
 * java.util.concurrent. From the waits come the lock and holder profiles.
 */
#include "hotspot/java_thread.h"
#include "hotspot/monitors.h"
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvmpulse/clock.h"
#include "profilers/deadlocks.h"
#include "profilers/holders.h"
#include "profilers/lock_owners.h"
#include "profilers/virtual_parks.h"
#include "sampling/samples.h"
#include "support/cost.h"
#include "support/status.h"

static jvmtiEnv *lock_env;
static _Atomic bool times_parks;
static _Atomic bool knows_owners;
static bool seeks_deadlocks; /* Also in the drain that follows a stop. */
static int deadlocked_threads;

static void JNICALL on_contended_enter(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object)
{
    if (!lock_waits_are_timed)
        return;
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    const uintptr_t monitor = knows_owners ? monitor_entered_by_caller(java_thread_of(jni)) : 0;
    char *signature = jvm_signature_of(jni, object);
    if (signature)
        lock_wait_begin(jni, signature, (struct awaited){WAIT_FOR_MONITOR, .id = monitor}, now);
    jvm_free(signature);
    cost_callback_end(begun);
}

static void JNICALL on_contended_entered(jvmtiEnv *env, JNIEnv *jni, jthread thread, jobject object)
{
    lock_wait_end(WAIT_IN_JVM);
}

/* Tells whether the thread parks on a lock. */
static bool begin_park(JNIEnv *jni)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    jthread thread = NULL;
    jobject blocker;
    (*lock_env)->GetCurrentThread(lock_env, &thread);
    const struct lock_class *class = lock_class_parked_on(jni, thread, &blocker);
    if (class)
        lock_wait_begin(jni, class->signature, (struct awaited){.kind = class->kind}, now);
    cost_callback_end(begun);
    return class != NULL;
}

static void JNICALL park(JNIEnv *jni, jobject unsafe, jboolean absolute, jlong time)
{
    const bool on_lock = times_parks && begin_park(jni);
    typedef void JNICALL function(JNIEnv *, jobject, jboolean, jlong);
    ((function *)natives_original(NATIVE_PARK))(jni, unsafe, absolute, time);
    if (on_lock)
        lock_wait_end(WAIT_IN_JVM);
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
    virtual_parks_load();
}

static void stop(JNIEnv *jni)
{
    times_parks = lock_waits_are_timed = false;
    holders_stop();
}

/* The end of a wait stays switched on, since waits may be under way. */
static void switch_off_event(JNIEnv *jni)
{
    jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, false);
}

static void start_owners(JNIEnv *jni, const struct options *options)
{
    const char *obstacle = lock_owners_start(jni);
    knows_owners = seeks_deadlocks = !obstacle;
    holders_start(jni, options, obstacle);
    if (obstacle)
        status_off("deadlocks", "%s", obstacle);
    else
        status_on("deadlocks");
}

static void start(JNIEnv *jni, const struct options *options)
{
    seeks_deadlocks = false;
    if (!options->lock || !samples_start(JP_KIND_LOCK, options, 0)) {
        stop(jni);
        switch_off_event(jni);
        return;
    }
    threads_start(jni);
    const bool knows_classes = lock_classes_start(jni);
    start_owners(jni, options);
    if (!jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, true) ||
        !jvm_enable(lock_env, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, true)) {
        status_off("lock", "this JVM does not report contended monitors");
        holders_stop();
        return;
    }
    lock_waits_are_timed = true;
    times_parks = knows_classes && natives_install(jni, NATIVE_PARK);
    if (!times_parks)
        status_off("parks", "waits for java.util.concurrent locks cannot be seen in this JVM");
}

static void settle(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    virtual_parks_report(jni);
    if (times_parks && natives_restore(jni, NATIVE_PARK))
        status_warn("another profiler had taken over Unsafe.park; the lock profile lacks the waits "
                    "for java.util.concurrent locks of that time");
    deadlocked_threads = seeks_deadlocks ? deadlocks_report(jni, window, sink) : 0;
    holders_settle(jni);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (jni)
        settle(jni, window, sink);
    lock_waits_flush(jni);
    samples_drain(JP_KIND_LOCK, jni, window, sink);
    samples_drain(JP_KIND_HOLDER, jni, window, sink);
}

static void describe(json_t *status)
{
    if (deadlocked_threads)
        json_object_set_new(status, "deadlockedThreads", json_integer(deadlocked_threads));
}

const struct profiler lock_profiler = {
    .name = "lock",
    .enters_jvm = true,
    .load = load,
    .start = start,
    .drain = drain,
    .describe = describe,
    .stop = stop,
    .restore = switch_off_event,
};
