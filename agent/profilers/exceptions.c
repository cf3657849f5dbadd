/*
 * The exception profile. Throwable's constructors call the native method fillInStackTrace(int),
 * which the agent wraps. That adds no Java frame and changes no class. JVMTI's Exception event
 * would see more, but it makes every throw about 30 times slower.
 */
#include "hotspot/backtrace.h"
#include "hotspot/java_stack.h"
#include "hotspot/methods.h"
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvm/threads.h"
#include "jvmpulse/clock.h"
#include "profilers/exception_sampling.h"
#include "profilers/out_of_memory.h"
#include "profilers/overhead_limit.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdio.h>
#include <string.h>

/* Read beyond the option `depth`, to make up for the frames that are left out. */
#define CONSTRUCTOR_FRAMES 32
/* Steps that are too brief to time: finding an exception's site, and hashing its stack. */
#define SITE_NS 40
#define STACK_NS 40
#define FRAME_NS 3

#define OUT_OF_MEMORY_ERROR "Ljava/lang/OutOfMemoryError;"

static _Atomic bool is_on;
/* Its `class` in a backtrace, once a sample has shown it. A site's first exception is a sample. */
static _Atomic uint64_t out_of_memory_class;

/* As in a class file. Empty if unknown. */
struct frame_names {
    char class[256];
    char method[24];
};

static void ask_jvmti(JNIEnv *jni, jmethodID id, struct frame_names *out)
{
    jvmtiEnv *env = jvm_env();
    char *name = NULL;
    char *signature = NULL;
    jclass class = NULL;
    if (!(*env)->GetMethodName(env, id, &name, NULL, NULL) &&
        !(*env)->GetMethodDeclaringClass(env, id, &class) &&
        !(*env)->GetClassSignature(env, class, &signature, NULL)) {
        snprintf(out->method, sizeof(out->method), "%s", name);
        snprintf(out->class, sizeof(out->class), "%.*s", (int)strlen(signature) - 2, signature + 1);
    }
    (*jni)->DeleteLocalRef(jni, class);
    jvm_free(signature);
    jvm_free(name);
}

/* The frame's method is running, so it cannot be unloaded. */
static void read_names(JNIEnv *jni, struct stack stack, uint32_t index, struct frame_names *out)
{
    out->class[0] = out->method[0] = '\0';
    const struct frame frame = index < stack.depth ? stack.frames[index] : frame_marker("");
    struct method_view view;
    if (frame.type == FRAME_METHOD_ID && frame.id) {
        ask_jvmti(jni, (jmethodID)frame.id, out);
    } else if (frame.type == FRAME_JAVA && method_view_of_key(frame.id, &view)) {
        symbol_read(view.class_symbol, sizeof(out->class), out->class);
        symbol_read(view.name_symbol, sizeof(out->method), out->method);
    }
}

static bool is_of_class(const struct frame_names *names, const char *signature)
{
    const size_t size = strlen(names->class);
    return strncmp(signature + 1, names->class, size) == 0 &&
           (signature[size + 1] == ';' || size + 1 == sizeof(names->class));
}

/*
 * The frames from the method that made the exception outwards. Inside them are fillInStackTrace()
 * and its overrides, and then the constructors from Throwable's to those of the exception's class.
 * None if the program has only filled in an exception anew, or no Java method made it.
 */
static struct stack frames_of_maker(JNIEnv *jni, struct stack stack, const char *signature)
{
    struct frame_names names;
    uint32_t first = 0;
    read_names(jni, stack, first, &names);
    while (strcmp(names.method, "fillInStackTrace") == 0)
        read_names(jni, stack, ++first, &names);
    if (names.method[0] && !is_of_class(&names, "Ljava/lang/Throwable;"))
        return (struct stack){0};

    for (bool has_met_class = false; strcmp(names.method, "<init>") == 0;) {
        if (has_met_class && !is_of_class(&names, signature))
            break;
        has_met_class = is_of_class(&names, signature);
        read_names(jni, stack, ++first, &names);
    }
    return (struct stack){stack.frames + first, stack.depth - first};
}

/* Libraries make such errors ahead of need, and reflection copies those of other threads. */
static bool is_thrown_by_jdk(const struct frame_names *maker)
{
    const char *class = maker->class;
    return (!strncmp(class, "java/", 5) || !strncmp(class, "jdk/", 4) ||
            !strncmp(class, "sun/", 4)) &&
           !strstr(class, "/reflect/") && !strstr(class, "/invoke/");
}

static void note_out_of_memory(JNIEnv *jni, jthrowable error)
{
    if ((*jni)->ExceptionCheck(jni) || !out_of_memory_admit_constructed())
        return;
    struct stack stack = java_stack_read(NULL, OUT_OF_MEMORY_FRAMES + CONSTRUCTOR_FRAMES);
    const struct stack from_maker = frames_of_maker(jni, stack, OUT_OF_MEMORY_ERROR);
    struct frame_names maker;
    read_names(jni, from_maker, 0, &maker);
    if (is_thrown_by_jdk(&maker))
        out_of_memory_note_constructed(jni, error, from_maker);
    java_stack_free(&stack);
}

/* Returns the depth of the stack. */
static uint32_t record(JNIEnv *jni, jthrowable exception, uint64_t class, uint64_t weight)
{
    const uint32_t depth = samples_depth();
    struct stack stack = java_stack_read(NULL, depth + CONSTRUCTOR_FRAMES);
    const struct thread *thread = thread_of_event();
    struct label_set labels;
    thread_labels(thread, &labels);
    char *signature = jvm_signature_of(jni, exception);
    if (class && signature && strcmp(signature, OUT_OF_MEMORY_ERROR) == 0)
        out_of_memory_class = class;
    struct sample sample = {.leaf_class = signature,
                            .labels = &labels,
                            .origin = origin_unmarked(thread),
                            .weight = weight,
                            .count = 1};
    if (signature && stack.depth > 0)
        sample.stack = frames_of_maker(jni, stack, signature);
    stack_truncate(&sample.stack, depth);
    if (sample.stack.depth > 0)
        sample_record(JP_KIND_EXCEPTION, &sample);
    java_stack_free(&stack);
    jvm_free(signature);
    return sample.stack.depth;
}

static void sample(JNIEnv *jni, jthrowable exception, const struct backtrace *backtrace)
{
    const uint64_t thinning = (uint64_t)overhead_limit_factor(JP_KIND_EXCEPTION);
    const uint64_t count = exception_sampling_admit(backtrace->site, backtrace->noise, thinning);
    if (count == 0)
        return;
    const uint64_t weight =
        exception_sampling_weigh(backtrace->site, backtrace_hash_stack(backtrace), count, thinning);
    if (weight == 0 || (*jni)->ExceptionCheck(jni))
        return;

    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    const int64_t depth = record(jni, exception, backtrace->class, weight);
    const int64_t hashing_ns = (int64_t)(weight / count) * (STACK_NS + FRAME_NS * depth);
    overhead_limit_charge(JP_KIND_EXCEPTION, cost_callback_end(begun) + hashing_ns);
    cost_add_cpu((int64_t)weight * SITE_NS + hashing_ns);
}

static void observe(JNIEnv *jni, jthrowable exception)
{
    const struct backtrace backtrace = backtrace_of(jni, exception);
    sample(jni, exception, &backtrace);
    if (backtrace.class && backtrace.class == out_of_memory_class)
        note_out_of_memory(jni, exception);
}

static jthrowable JNICALL fill_in_stack_trace(JNIEnv *jni, jthrowable exception, jint dummy)
{
    typedef jthrowable JNICALL function(JNIEnv *, jthrowable, jint);
    jthrowable result =
        ((function *)natives_original(NATIVE_FILL_IN_STACK_TRACE))(jni, exception, dummy);
    if (is_on)
        observe(jni, exception);
    return result;
}

static void load(const struct options *options)
{
    threads_load();
    natives_wrap(NATIVE_FILL_IN_STACK_TRACE, (void *)fill_in_stack_trace);
}

static void stop(JNIEnv *jni)
{
    is_on = false;
}

static void start(JNIEnv *jni, const struct options *options)
{
    if (!options->exceptions || !samples_start(JP_KIND_EXCEPTION, options, 0)) {
        stop(jni);
        return;
    }
    threads_start(jni);
    backtrace_prepare(jni);
    is_on = natives_install(jni, NATIVE_FILL_IN_STACK_TRACE);
    if (!is_on)
        status_off("exception", "Throwable.fillInStackTrace cannot be wrapped in this JVM");
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (is_on && jni && natives_restore(jni, NATIVE_FILL_IN_STACK_TRACE))
        status_warn("another profiler had taken over Throwable.fillInStackTrace; the exception "
                    "profile lacks the exceptions of that time");
    exception_sampling_reset();
    samples_drain(JP_KIND_EXCEPTION, jni, window, sink);
}

const struct profiler exceptions_profiler = {
    .name = "exceptions",
    .enters_jvm = true,
    .load = load,
    .start = start,
    .drain = drain,
    .stop = stop,
};
