/*
 * The JVM announces its own OutOfMemoryErrors with ResourceExhausted. Those that the JDK's Java
 * code makes come from the exception profile's wrapper.
 *
 * A full heap fails the program's handlers too. So errors with the same message that follow each
 * other closely form a series, and its first is the one to blame.
 */
#include "profilers/out_of_memory.h"

#include "hotspot/java_stack.h"
#include "jvm/exhaustion_log.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "jvmpulse/text.h"
#include "profilers/live.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    ERRORS_PER_WINDOW = 16,
    STACKS_PER_WINDOW = 1000,
    MESSAGE_SIZE = 256
};

struct error {
    bool is_used;
    bool is_constructed;
    int64_t count; /* In the open window. */
    char message[MESSAGE_SIZE];
    char thread[THREAD_NAME_SIZE];
    struct stack stack;
    jthrowable unread; /* Until its message is known. Only the window thread lets go of it. */
};

/* Never held across a call into the JVM. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* The culprit stays when its window ends, and a fatal error always has a place. */
static struct error errors[ERRORS_PER_WINDOW + 1];
static struct error *culprit;
static struct out_of_memory_moment latest;
static int64_t latest_of_heap_ns;

static _Atomic bool is_on;
static _Atomic int64_t total;
static _Atomic int64_t stacks_read;
static _Atomic uint64_t unlisted;
static _Atomic pid_t noted_before_event;
static void (*_Atomic full_heap_listener)(void);
/* The JVM follows its event for a thread that cannot start with a constructor. */
static _Thread_local bool skips_constructor;

void out_of_memory_on_full_heap(void (*listener)(void))
{
    full_heap_listener = listener;
}

bool out_of_memory_is_of_heap(const char *message)
{
    return strstr(message, "Java heap space") || strstr(message, "GC overhead limit");
}

static bool is_same_failure(const struct error *a, const struct error *b)
{
    return a->is_constructed == b->is_constructed &&
           (a->is_constructed || strcmp(a->message, b->message) == 0);
}

/* Under the lock. The entry of an equal error, or else a copy of this one, or NULL. */
static struct error *enter(const struct error *seen, size_t places)
{
    struct error *unused = NULL;
    for (struct error *error = errors; error < errors + places; error++) {
        if (!error->is_used)
            unused = unused ? unused : error;
        else if (is_same_failure(error, seen) && error->stack.depth == seen->stack.depth &&
                 (!seen->stack.depth || memcmp(error->stack.frames, seen->stack.frames,
                                               seen->stack.depth * sizeof(struct frame)) == 0))
            return error;
    }
    if (unused) {
        *unused = *seen;
        unused->is_used = true;
        unused->stack = java_stack_copy(seen->stack);
    }
    return unused;
}

/* Under the lock. Tells whether the error starts a series. */
static bool mark_time(const struct error *seen, pid_t tid)
{
    const int64_t now = jp_monotonic_nanos();
    const bool is_first = !latest.time_ns || now - latest.time_ns >= OUT_OF_MEMORY_REACH_NS;
    latest.time_ns = now;
    if (is_first)
        latest.main_tid = 0;
    if (strcmp(seen->thread, "main") == 0)
        latest.main_tid = tid;
    return is_first || !culprit || !is_same_failure(culprit, seen);
}

/* `places` is 0 to count it only. Tells whether its entry has taken over `seen->unread`. */
static bool note(const struct error *seen, pid_t tid, size_t places)
{
    total++;
    pthread_mutex_lock(&lock);
    struct error *error = enter(seen, places);
    if (mark_time(seen, tid))
        culprit = error;
    if (error && error->count++ == 0) {
        memcpy(error->thread, seen->thread, sizeof(error->thread));
        error->unread = error->unread ? error->unread : seen->unread;
    }
    unlisted += !error;
    const bool is_kept = error && error->unread == seen->unread;
    pthread_mutex_unlock(&lock);
    return is_kept;
}

static bool may_read_stack(void)
{
    return stacks_read++ < STACKS_PER_WINDOW;
}

/* Tells whether it is the first of the heap for a while. */
static bool mark_heap(const char *message)
{
    if (!out_of_memory_is_of_heap(message))
        return false;
    pthread_mutex_lock(&lock);
    const int64_t now = jp_monotonic_nanos();
    const bool is_first = !latest_of_heap_ns || now - latest_of_heap_ns >= OUT_OF_MEMORY_REACH_NS;
    latest_of_heap_ns = now;
    pthread_mutex_unlock(&lock);
    return is_first;
}

void out_of_memory_note_fatal(pid_t tid, const char *thread, const char *message,
                              struct stack stack)
{
    struct error seen = {.stack = stack};
    (void)snprintf(seen.message, sizeof(seen.message), "%s", message);
    (void)snprintf(seen.thread, sizeof(seen.thread), "%s", thread);
    noted_before_event = tid;
    mark_heap(message);
    note(&seen, tid, JP_COUNT(errors));
}

static void JNICALL on_exhausted(jvmtiEnv *env, JNIEnv *jni, jint flags, const void *reserved,
                                 const char *description)
{
    exhaustion_log_end_line();
    if (!is_on || !(flags & JVMTI_RESOURCE_EXHAUSTED_OOM_ERROR))
        return;
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    const struct thread *thread = thread_of_event();
    const pid_t tid = thread ? thread->tid : gettid();
    struct error seen = {0};
    (void)snprintf(seen.message, sizeof(seen.message), "%s", description ? description : "");
    thread_name(thread, seen.thread);
    if (strncmp(seen.thread, "jvmpulse-", strlen("jvmpulse-")) == 0)
        return;
    skips_constructor = flags & JVMTI_RESOURCE_EXHAUSTED_THREADS;

    bool is_first_of_heap = mark_heap(seen.message);
    pid_t own = tid;
    if (atomic_compare_exchange_strong(&noted_before_event, &own, 0)) {
        pthread_mutex_lock(&lock);
        mark_time(&seen, tid);
        pthread_mutex_unlock(&lock);
        is_first_of_heap = false;
    } else if (may_read_stack() || is_first_of_heap) {
        seen.stack = java_stack_read(NULL, OUT_OF_MEMORY_FRAMES);
        note(&seen, tid, ERRORS_PER_WINDOW);
        java_stack_free(&seen.stack);
    } else {
        note(&seen, tid, 0);
    }
    cost_callback_end(begun);
    void (*listener)(void) = full_heap_listener;
    if (is_first_of_heap && listener) {
        COST_SCOPE;
        live_mark_full_heap();
        listener();
    }
}

bool out_of_memory_admit_constructed(void)
{
    const bool was_announced = skips_constructor;
    skips_constructor = false;
    if (was_announced || !is_on)
        return false;
    if (may_read_stack())
        return true;
    note(&(struct error){.is_constructed = true}, 0, 0);
    return false;
}

void out_of_memory_note_constructed(JNIEnv *jni, jthrowable error, struct stack stack)
{
    struct error seen = {
        .is_constructed = true, .stack = stack, .unread = (*jni)->NewGlobalRef(jni, error)};
    thread_name(thread_of_event(), seen.thread);
    stack_truncate(&seen.stack, OUT_OF_MEMORY_FRAMES);
    if (!note(&seen, gettid(), ERRORS_PER_WINDOW))
        (*jni)->DeleteGlobalRef(jni, seen.unread);
}

struct out_of_memory_moment out_of_memory_latest(void)
{
    pthread_mutex_lock(&lock);
    const struct out_of_memory_moment moment = latest;
    pthread_mutex_unlock(&lock);
    return moment;
}

/* Runs no Java code, and allocates nothing on the heap. */
static bool read_message(JNIEnv *jni, jthrowable error, char message[MESSAGE_SIZE])
{
    jclass class = jvm_boot_class(jni, "java/lang/Throwable");
    jfieldID field = jvm_field(jni, class, "detailMessage", "Ljava/lang/String;");
    jstring string = field ? (*jni)->GetObjectField(jni, error, field) : NULL;
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    if (text) {
        (void)snprintf(message, MESSAGE_SIZE, "%s", text);
        (*jni)->ReleaseStringUTFChars(jni, string, text);
    }
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, string);
    (*jni)->DeleteLocalRef(jni, class);
    return text != NULL;
}

/* An error's constructor may still be running, so one without a message is tried until it goes. */
static void read_messages(JNIEnv *jni)
{
    for (struct error *error = errors; error < errors + JP_COUNT(errors); error++) {
        pthread_mutex_lock(&lock);
        jthrowable unread = error->unread;
        const bool is_over = error->count == 0;
        pthread_mutex_unlock(&lock);
        char message[MESSAGE_SIZE] = "";
        if (!unread || (!read_message(jni, unread, message) && !is_over))
            continue;
        pthread_mutex_lock(&lock);
        memcpy(error->message, message, sizeof(message));
        error->unread = NULL;
        pthread_mutex_unlock(&lock);
        (*jni)->DeleteGlobalRef(jni, unread);
    }
}

/* Under the lock. */
static struct error copy_of(const struct error *error)
{
    struct error copy = *error;
    copy.stack = java_stack_copy(error->stack);
    return copy;
}

/* Frees the copy. */
static void describe_error(JNIEnv *jni, struct error *copy, json_t *fields)
{
    if (*copy->message)
        json_object_set_new(fields, "message", jp_json_cstring(copy->message));
    if (*copy->thread)
        json_object_set_new(fields, "thread", jp_json_cstring(copy->thread));
    json_object_set_new(fields, "stack", samples_name_stack(jni, copy->stack));
    java_stack_free(&copy->stack);
}

void out_of_memory_describe_culprit(JNIEnv *jni, json_t *fields)
{
    pthread_mutex_lock(&lock);
    struct error copy = culprit ? copy_of(culprit) : (struct error){0};
    pthread_mutex_unlock(&lock);
    if (copy.is_used)
        describe_error(jni, &copy, fields);
}

static void load(const struct options *options)
{
    threads_load();
    const jvmtiCapabilities capabilities = {.can_generate_resource_exhaustion_heap_events = 1,
                                            .can_generate_resource_exhaustion_threads_events = 1};
    jvmtiEnv *env =
        jvm_listen_shared(&capabilities, &(jvmtiEventCallbacks){.ResourceExhausted = on_exhausted});
    if (!exhaustion_log_mute())
        status_off("outOfMemory", "this JVM would print a line for each one that it announces");
    else if (!jvm_enable(env, JVMTI_EVENT_RESOURCE_EXHAUSTED, true))
        status_off("outOfMemory", "this JVM does not announce its OutOfMemoryErrors");
}

static void start(JNIEnv *jni, const struct options *options)
{
    is_on = true;
}

static void stop(JNIEnv *jni)
{
    is_on = false;
}

static int64_t poll(JNIEnv *jni)
{
    if (total > 0)
        read_messages(jni);
    return INT64_MAX;
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (total == 0)
        return;
    if (jni)
        read_messages(jni);
    stacks_read = 0;
    for (struct error *error = errors; error < errors + JP_COUNT(errors); error++) {
        pthread_mutex_lock(&lock);
        /* Reading its message needs the JVM, so it joins the next window. */
        if (error->unread && window->report == REPORT_FULL_HEAP) {
            pthread_mutex_unlock(&lock);
            continue;
        }
        struct error copy = error->count > 0 ? copy_of(error) : (struct error){0};
        error->count = 0;
        if (error->is_used && error != culprit && !error->unread) {
            java_stack_free(&error->stack);
            error->is_used = false;
        }
        pthread_mutex_unlock(&lock);
        if (copy.count == 0)
            continue;
        json_t *fields =
            json_pack("{sI sI sI}", "startMillis", (json_int_t)window->start_ms, "endMillis",
                      (json_int_t)window->end_ms, "count", (json_int_t)copy.count);
        describe_error(jni, &copy, fields);
        sink_emit(sink, "OutOfMemory", fields);
    }
    status_dropped("outOfMemoryErrors", atomic_exchange(&unlisted, 0));
}

static void describe(json_t *status)
{
    if (total > 0)
        json_object_set_new(status, "outOfMemoryErrors", json_integer(total));
}

const struct profiler out_of_memory_profiler = {
    .name = "out_of_memory",
    .enters_jvm = true,
    .is_reentrant = true,
    .load = load,
    .start = start,
    .drain = drain,
    .poll = poll,
    .describe = describe,
    .stop = stop,
};
