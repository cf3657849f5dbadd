#include "runtime/lifecycle.h"

#include "hotspot/walker.h"
#include "jvm/exit_hooks.h"
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/sigterm.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/profiler.h"
#include "runtime/windows.h"
#include "settings/options.h"
#include "support/c_locale.h"
#include "support/cost.h"
#include "support/instance.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
/* NULL until the agent has loaded. The last is never freed: threads may outlive the JVM. */
static struct options *settings;
/* If not NULL, what the window thread was last given in place of `settings`. */
static struct options *overlay;
static bool stopped;
/* Apart from the rest, because exit must not wait for its turn. */
static _Atomic int64_t flush_timeout_ns;

static void discard(struct options *options)
{
    if (options)
        options_free(options);
    free(options);
}

static void adopt(struct options *options)
{
    discard(settings);
    discard(overlay);
    overlay = NULL;
    settings = options;
    flush_timeout_ns = options->flush_timeout_ns;
}

static void load_profilers(void)
{
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        if ((*profiler)->load)
            (*profiler)->load(settings);
}

/*
 * A second caller waits for the first, but on no lock: it may be the same thread, calling exit() in
 * a signal handler of the application's.
 */
static void finish(void)
{
    static atomic_bool begun;
    static atomic_bool done;
    const int64_t deadline = jp_monotonic_nanos() + flush_timeout_ns;
    if (!atomic_exchange(&begun, true)) {
        C_LOCALE_SCOPE;
        windows_finish(flush_timeout_ns);
        walker_abandon();
        done = true;
    }
    const struct timespec pause = jp_timespec(JP_NANOS_PER_MILLI);
    while (!done && jp_monotonic_nanos() < deadline)
        nanosleep(&pause, NULL);
}

static bool start(JNIEnv *jni)
{
    static const struct exit_listener listener = {.finish = finish, .hurry = windows_hurry};
    if (jvm_was_attached())
        load_profilers();
    threads_adopt(jni);
    if (!windows_start(jni, settings))
        return false;
    exit_hooks_install(&listener);
    return true;
}

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    C_LOCALE_SCOPE;
    COST_SCOPE;
    pthread_mutex_lock(&turn);
    start(jni);
    pthread_mutex_unlock(&turn);
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni)
{
    finish();
    exit_hooks_obey_signal();
}

static bool watch_life_cycle(bool attached)
{
    /* A cluster manager may follow with SIGKILL before the shutdown hooks are done. */
    sigterm_listen(windows_hurry);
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
    identity_init(settings->service);
    return true;
}

jint control_load(JavaVM *vm, const char *flag)
{
    struct options *options = malloc(sizeof(*options));
    if (!options)
        return JNI_OK;
    const int problems = options_load(flag, environ, options);
    adopt(options);
    if (problems > 0 && options->strict) {
        log_line("not starting the JVM, because an option is bad and strict is on");
        return JNI_ERR;
    }
    if (enter_jvm(vm, false) && !jvm_was_attached())
        load_profilers();
    return JNI_OK;
}

/* NULL if an override is bad. */
static struct options *overridden(const struct options *base, const char *overrides)
{
    struct options *options = malloc(sizeof(*options));
    if (options && options_override(base, overrides, options) == 0)
        return options;
    discard(options);
    return NULL;
}

static enum outcome start_late(JavaVM *vm, const char *overrides)
{
    struct options inherited;
    options_load(NULL, environ, &inherited);
    struct options *options = overridden(&inherited, overrides);
    options_free(&inherited);
    if (!options)
        return OUTCOME_REFUSED;

    instance_claim();
    adopt(options);
    JNIEnv *jni = NULL;
    const bool started = (*vm)->GetEnv(vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK &&
                         enter_jvm(vm, true) && start(jni);
    return started ? OUTCOME_STARTED : OUTCOME_FAILED;
}

/* NULL stops. */
static bool hand_over(const struct options *options)
{
    const bool taken = windows_change(options);
    if (!taken)
        log_line("the agent in this JVM is not running: the JVM is starting or exiting, or the "
                 "agent failed to start");
    return taken;
}

static const char *changed_fixed_option(const struct options *options)
{
    if (options->memory_bytes != settings->memory_bytes)
        return "memory";
    return options->exact_positions != settings->exact_positions ? "exact_positions" : NULL;
}

static enum outcome change(const char *overrides)
{
    struct options *options = overridden(settings, overrides);
    if (!options)
        return OUTCOME_REFUSED;
    const char *fixed = changed_fixed_option(options);
    if (fixed) {
        log_line("option %s cannot change once the agent has started", fixed);
        discard(options);
        return OUTCOME_REFUSED;
    }
    if (!hand_over(options)) {
        discard(options);
        return OUTCOME_FAILED;
    }
    adopt(options);
    const enum outcome outcome = stopped ? OUTCOME_STARTED : OUTCOME_CHANGED;
    stopped = false;
    return outcome;
}

enum outcome control_apply(JavaVM *vm, const char *overrides)
{
    pthread_mutex_lock(&turn);
    const enum outcome outcome = settings ? change(overrides) : start_late(vm, overrides);
    if (outcome == OUTCOME_STARTED || outcome == OUTCOME_CHANGED)
        windows_await_delivery(flush_timeout_ns);
    pthread_mutex_unlock(&turn);
    return outcome;
}

enum outcome control_stop(void)
{
    enum outcome outcome = OUTCOME_IDLE;
    pthread_mutex_lock(&turn);
    if (settings && !stopped) {
        stopped = hand_over(NULL);
        outcome = stopped ? OUTCOME_STOPPED : OUTCOME_FAILED;
    }
    if (outcome == OUTCOME_STOPPED)
        windows_await_delivery(flush_timeout_ns);
    pthread_mutex_unlock(&turn);
    return outcome;
}

const struct options *control_take_turn(void)
{
    pthread_mutex_lock(&turn);
    return stopped ? NULL : settings;
}

void control_end_turn(void)
{
    pthread_mutex_unlock(&turn);
}

static struct options *overlaid(const char *overrides, const struct jp_desired_state *orders)
{
    struct options *options = overridden(settings, overrides);
    for (size_t i = 0; options && i < orders->probes.count; i++) {
        if (!options_add_method(options, orders->probes.patterns[i])) {
            discard(options);
            return NULL;
        }
    }
    if (options)
        memcpy(options->run, orders->run.id, sizeof(options->run));
    return options;
}

bool control_overlay(const char *overrides, const struct jp_desired_state *orders)
{
    /* Going back allocates nothing, so it cannot fail for want of memory. */
    const bool goes_back = !orders->run.id[0] && orders->probes.count == 0;
    struct options *options = goes_back ? NULL : overlaid(overrides, orders);
    if ((!goes_back && !options) || !hand_over(goes_back ? settings : options)) {
        discard(options);
        return false;
    }
    discard(overlay);
    overlay = options;
    return true;
}

bool control_has_overlay(void)
{
    return overlay && !stopped;
}
