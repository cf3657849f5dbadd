/*
 * An OutOfMemoryError is the cause of an orderly end if the process began to end soon after it, and
 * its exit code is not 0. Shutdown hooks may take long, and no event tells when they start. So when
 * that time is up, the window thread looks whether they are running.
 */
#include "runtime/ending.h"

#include "arch/memory.h"
#include "hotspot/methods.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/out_of_memory.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

/* A program that handles SIGTERM itself may take this long to wind down. */
#define SIGTERM_REACH_NS (60 * JP_NANOS_PER_SECOND)
#define FRAMES_TO_SHUTDOWN 16
/* The launcher's name for the thread that was `main`, while it waits for the others. */
#define AFTER_MAIN "DestroyJavaVM"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *failure;
static bool failure_is_pending;
static bool sigterm_followed_failure;
static int64_t pending_until; /* INT64_MAX while the JVM stands still for its command. */
static int64_t sigterm_ns;
static int64_t judged_error_ns;
static bool shutdown_followed_error;
static bool main_ended_after_error;
static json_t *_Atomic cause_if_failed;
static int64_t end_ns;
static int end_signal;
static char ending_thread[THREAD_NAME_SIZE];

void ending_set(const json_t *exit, bool is_pending)
{
    json_t *copy = json_deep_copy(exit);
    pthread_mutex_lock(&lock);
    json_decref(failure);
    failure = copy;
    failure_is_pending = is_pending;
    pending_until = INT64_MAX;
    pthread_mutex_unlock(&lock);
}

/* Under the lock. */
static bool failure_stands(void)
{
    const int64_t now = end_ns ? end_ns : jp_monotonic_nanos();
    return failure && (!failure_is_pending || sigterm_followed_failure || now < pending_until);
}

void ending_note_sigterm(void)
{
    pthread_mutex_lock(&lock);
    sigterm_ns = jp_monotonic_nanos();
    sigterm_followed_failure = failure_stands();
    pthread_mutex_unlock(&lock);
}

void ending_begin(int signo)
{
    if (signo == SIGTERM)
        ending_note_sigterm();
    pthread_mutex_lock(&lock);
    end_ns = jp_monotonic_nanos();
    end_signal = signo;
    thread_name(thread_current(), ending_thread);
    pthread_mutex_unlock(&lock);
}

static bool runs_shutdown_hooks(const struct thread *thread)
{
    JNIEnv *its_jni = thread->jni;
    struct frame frames[FRAMES_TO_SHUTDOWN];
    struct stack stack = {frames, 0};
    if (its_jni && walker.uses_tables)
        walker_walk_anchor(its_jni, false, &stack, FRAMES_TO_SHUTDOWN);
    for (uint32_t i = 0; i < stack.depth; i++)
        if (frames[i].type == FRAME_JAVA &&
            method_is(frames[i].id, "java/lang/Shutdown", "runHooks"))
            return true;
    return false;
}

static void look_after_error(struct out_of_memory_moment error)
{
    memory_guard_check(false);
    bool is_shutting_down = false;
    for (uint32_t i = 0; i < thread_registry.slots_used && !is_shutting_down; i++)
        is_shutting_down = runs_shutdown_hooks(&thread_registry.slots[i]);
    char name[THREAD_NAME_SIZE];
    thread_name(error.main_tid ? thread_find(error.main_tid) : NULL, name);

    pthread_mutex_lock(&lock);
    judged_error_ns = error.time_ns;
    shutdown_followed_error = is_shutting_down;
    main_ended_after_error |= strcmp(name, AFTER_MAIN) == 0;
    pthread_mutex_unlock(&lock);
}

int64_t ending_poll(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    const bool command_may_run = failure_is_pending && pending_until == INT64_MAX;
    const int64_t judged_ns = judged_error_ns;
    pthread_mutex_unlock(&lock);
    if (command_may_run) {
        jvm_await_end_of_pause();
        pthread_mutex_lock(&lock);
        pending_until = jp_monotonic_nanos() + OUT_OF_MEMORY_REACH_NS;
        pthread_mutex_unlock(&lock);
    }

    const struct out_of_memory_moment error = out_of_memory_latest();
    const int64_t left_ns = error.time_ns + OUT_OF_MEMORY_REACH_NS - jp_monotonic_nanos();
    if (error.time_ns == judged_ns)
        return INT64_MAX;
    if (left_ns <= 0)
        look_after_error(error);
    return JP_MAX(left_ns, 0) / JP_NANOS_PER_MILLI + 1;
}

bool ending_follows_error(void)
{
    pthread_mutex_lock(&lock);
    const bool follows = shutdown_followed_error || sigterm_followed_failure;
    pthread_mutex_unlock(&lock);
    return follows;
}

/* Under the lock. The JDK runs a signal's handler, and so the shutdown, on a thread of its name. */
static const char *signal_of_end(void)
{
    static const struct {
        int number;
        const char *name;
        const char *thread;
    } signals[] = {{SIGTERM, "SIGTERM", "SIGTERM handler"},
                   {SIGINT, "SIGINT", "SIGINT handler"},
                   {SIGHUP, "SIGHUP", "SIGHUP handler"}};
    for (size_t i = 0; i < JP_COUNT(signals); i++)
        if (end_signal == signals[i].number || strcmp(ending_thread, signals[i].thread) == 0)
            return signals[i].name;
    return sigterm_ns && end_ns - sigterm_ns < SIGTERM_REACH_NS ? "SIGTERM" : NULL;
}

/* Under the lock. An error that has not been judged yet is recent, or the JVM has stood still. */
static bool end_follows_error(int64_t error_ns)
{
    return error_ns != judged_error_ns || shutdown_followed_error ||
           (main_ended_after_error && strcmp(ending_thread, AFTER_MAIN) == 0);
}

json_t *ending_describe(JNIEnv *jni, bool is_last)
{
    const int64_t error_ns = out_of_memory_latest().time_ns;
    pthread_mutex_lock(&lock);
    json_t *exit = failure_stands() ? json_deep_copy(failure) : NULL;
    const bool is_pending = failure_is_pending;
    const char *signal = is_last ? signal_of_end() : NULL;
    const bool follows_error = is_last && !signal && end_follows_error(error_ns);
    pthread_mutex_unlock(&lock);

    if (!is_last) {
        if (exit && is_pending)
            json_object_set_new(exit, "pending", json_true());
        return exit;
    }
    /* The program has outlived a SIGABRT that it handles itself. */
    if (exit && is_pending && json_object_get(exit, "signal")) {
        json_decref(exit);
        exit = NULL;
    }
    if (!exit) {
        const bool is_sigterm = signal && strcmp(signal, "SIGTERM") == 0;
        exit = json_pack("{ss}", "cause", is_sigterm ? "sigterm" : "exited");
        if (follows_error) {
            json_t *cause = json_pack("{ss}", "cause", ENDING_OUT_OF_MEMORY);
            out_of_memory_describe_culprit(jni, cause);
            cause_if_failed = cause;
        }
    }
    if (signal)
        json_object_set_new(exit, "signal", json_string(signal));
    return exit;
}

bool ending_awaits_exit_code(void)
{
    return cause_if_failed != NULL;
}

json_t *ending_settle(int exit_code)
{
    return exit_code != 0 ? atomic_exchange(&cause_if_failed, NULL) : NULL;
}
