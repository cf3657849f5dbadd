#include "runtime/lifecycle.h"

#include "hotspot/walker.h"
#include "integrations/integrations.h"
#include "jvm/exit_hooks.h"
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/out_of_memory.h"
#include "runtime/ending.h"
#include "runtime/fatal_paths.h"
#include "runtime/last_report.h"
#include "runtime/outflow.h"
#include "runtime/profilers.h"
#include "runtime/remote.h"
#include "runtime/windows.h"
#include "settings/snapshot.h"
#include "ship/collector.h"
#include "support/c_locale.h"
#include "support/cost.h"
#include "support/instance.h"
#include "support/status.h"

#include <stdatomic.h>
#include <unistd.h>

static void load_profilers(void)
{
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        if ((*profiler)->load)
            (*profiler)->load(settings_current());
}

/*
 * Delivers the last window. Exit must not wait for the config lock, whose holder may itself be
 * waiting for a destination. A second caller waits for the first by polling, and not on a lock: it
 * may be the same thread, calling exit() in a signal handler of the application's.
 */
static void finish(void)
{
    static atomic_bool begun;
    static atomic_bool done;
    if (fatal_paths_yield())
        return;
    const int64_t timeout_ns = settings_flush_timeout_ns();
    const int64_t deadline = jp_monotonic_nanos() + timeout_ns;
    if (!atomic_exchange(&begun, true)) {
        C_LOCALE_SCOPE;
        ending_begin(exit_signals.fatal);
        windows_finish(timeout_ns);
        walker_abandon();
        done = true;
    }
    const struct timespec pause = jp_timespec(JP_NANOS_PER_MILLI);
    while (!done && jp_monotonic_nanos() < deadline)
        nanosleep(&pause, NULL);
    fatal_paths_stand_down();
}

static void learn_exit_code(int exit_code)
{
    C_LOCALE_SCOPE;
    outflow_settle(exit_code);
}

static bool start(JNIEnv *jni)
{
    static const struct exit_listener listener = {.finish = finish,
                                                  .learn_exit_code = learn_exit_code,
                                                  .hurry = windows_end_early,
                                                  .serve = last_report_serve};
    if (jvm_was_attached())
        load_profilers();
    threads_adopt(jni);
    collector_set_reply_handler(remote_receive);
    if (!windows_start(jni))
        return false;
    last_report_prepare();
    exit_hooks_install(&listener);
    if (fatal_paths_install())
        exit_hooks_watch_exit();
    spark_on_context_stop(windows_end_early);
    out_of_memory_on_full_heap(last_report_on_full_heap);
    return true;
}

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    C_LOCALE_SCOPE;
    COST_SCOPE;
    settings_lock();
    start(jni);
    settings_unlock();
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni)
{
    finish();
    exit_hooks_reraise_signal();
}

/* A cluster manager may follow with SIGKILL before the shutdown hooks are done. */
static void on_sigterm(void)
{
    ending_note_sigterm();
    windows_end_early();
}

static bool watch_life_cycle(bool attached)
{
    threads_on_sigterm(on_sigterm);
    const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init, .VMDeath = on_vm_death};
    jvmtiEnv *env = jvm_listen_shared(NULL, &callbacks);
    return jvm_enable(env, JVMTI_EVENT_VM_DEATH, true) &&
           (attached || jvm_enable(env, JVMTI_EVENT_VM_INIT, true));
}

static bool enter_jvm(JavaVM *vm, bool attached)
{
    if (jvm_init(vm, attached) != 0 || !watch_life_cycle(attached)) {
        log_line("this JVM does not offer JVMTI 1.2; the program runs without profiling");
        return false;
    }
    integrations_register();
    identity_init(settings_current()->service);
    return true;
}

jint lifecycle_load(JavaVM *vm, const char *flag)
{
    int problems = 0;
    const struct options *settings = settings_load(flag, &problems);
    if (!settings)
        return JNI_OK;
    settings_publish(settings);
    if (problems > 0 && settings->strict) {
        log_line("not starting the JVM, because an option is bad and strict is on");
        return JNI_ERR;
    }
    if (enter_jvm(vm, false) && !jvm_was_attached())
        load_profilers();
    return JNI_OK;
}

static enum outcome start_at_attach(JavaVM *vm, const char *overrides)
{
    struct options inherited;
    options_load(NULL, environ, &inherited);
    const struct options *settings = settings_with_overrides(&inherited, overrides);
    options_free(&inherited);
    if (!settings)
        return OUTCOME_REFUSED;

    instance_claim();
    settings_publish(settings);
    JNIEnv *jni = NULL;
    const bool started = (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK &&
                         enter_jvm(vm, true) && start(jni);
    return started ? OUTCOME_STARTED : OUTCOME_FAILED;
}

static enum outcome fail_not_running(void)
{
    log_line("the agent in this JVM is not running: the JVM is starting or exiting, or the agent "
             "failed to start");
    return OUTCOME_FAILED;
}

static enum outcome change(const char *overrides)
{
    const struct options *next = settings_with_overrides(settings_local(), overrides);
    if (!next || !options_may_change(settings_local(), next)) {
        settings_discard(next);
        return OUTCOME_REFUSED;
    }
    const enum outcome outcome = windows_are_stopped() ? OUTCOME_STARTED : OUTCOME_CHANGED;
    return windows_change(next) ? outcome : fail_not_running();
}

enum outcome lifecycle_apply(JavaVM *vm, const char *overrides)
{
    settings_lock();
    const enum outcome outcome =
        settings_current() ? change(overrides) : start_at_attach(vm, overrides);
    if (outcome == OUTCOME_STARTED || outcome == OUTCOME_CHANGED)
        windows_await_delivery(settings_flush_timeout_ns());
    settings_unlock();
    return outcome;
}

enum outcome lifecycle_stop(void)
{
    enum outcome outcome = OUTCOME_IDLE;
    settings_lock();
    if (settings_current() && !windows_are_stopped())
        outcome = windows_stop() ? OUTCOME_STOPPED : fail_not_running();
    if (outcome == OUTCOME_STOPPED)
        windows_await_delivery(settings_flush_timeout_ns());
    settings_unlock();
    return outcome;
}
