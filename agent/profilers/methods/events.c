/* The opt-in engine: JVMTI's MethodEntry and MethodExit, which report every call of every method.
 */
#include "calls/calls.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/selection.h"
#include "sampling/origin.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    TABLE_BITS = 15,
    TABLE_SIZE = 1 << TABLE_BITS,
    MAX_ENTRIES = TABLE_SIZE / 4 * 3,
    COUNTING_FRAMES = 3, /* JvmpulseArguments.add() and two of its count() methods. */
};

/* Open addressing. Readers take no lock; `method` publishes `id`. */
struct entry {
    _Atomic(jmethodID) method;
    atomic_int id;
};

/* A call under way. They form a stack in JVMTI's storage, which follows a virtual thread. */
struct call {
    struct call *caller;
    jmethodID method;
    uint32_t generation;
    int64_t start_ns;
};

static jvmtiEnv *env;
static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct entry table[TABLE_SIZE];
static size_t entry_count;
static _Atomic uint32_t generation; /* Calls of an earlier one may have ended unseen. */

/* The method's entry, or the empty one where it belongs. */
static struct entry *entry_for(jmethodID method)
{
    size_t index = ((uintptr_t)method * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - TABLE_BITS);
    for (;; index = (index + 1) % TABLE_SIZE) {
        jmethodID found = table[index].method;
        if (!found || found == method)
            return &table[index];
    }
}

static int id_of(jmethodID method)
{
    const struct entry *entry = entry_for(method);
    return entry->method == method ? entry->id : -1;
}

static bool remember(jmethodID method, int id)
{
    pthread_mutex_lock(&table_mutex);
    struct entry *entry = entry_for(method);
    const bool fits = entry->method || entry_count < MAX_ENTRIES;
    if (fits) {
        entry_count += !entry->method;
        entry->id = id;
        entry->method = method;
    }
    pthread_mutex_unlock(&table_mutex);
    return fits;
}

static void forget_all(void)
{
    pthread_mutex_lock(&table_mutex);
    for (size_t i = 0; entry_count && i < TABLE_SIZE; i++)
        table[i].method = NULL;
    entry_count = 0;
    generation++;
    pthread_mutex_unlock(&table_mutex);
}

static void consider_method(struct cursor class_name, jmethodID method)
{
    char *name = NULL;
    char *descriptor = NULL;
    jint access = 0;
    if ((*env)->GetMethodName(env, method, &name, &descriptor, NULL) == JVMTI_ERROR_NONE &&
        (*env)->GetMethodModifiers(env, method, &access) == JVMTI_ERROR_NONE) {
        const struct method_name full = {class_name, cursor_of_text(name),
                                         cursor_of_text(descriptor)};
        const int id = selection_choose_for_events(&full, (uint32_t)access);
        if (id >= 0 && !remember(method, id))
            selection_refuse(&full, "too many copies of timed classes were loaded");
    }
    jvm_free(name);
    jvm_free(descriptor);
}

/* GetClassMethods() makes a jmethodID for each method, and the JVM never frees one. */
static void consider_class(jclass class)
{
    char *signature = NULL;
    (*env)->GetClassSignature(env, class, &signature, NULL);
    const struct cursor name = class_name_in(signature);
    jint count = 0;
    jmethodID *methods = NULL;
    if (!name.failed && selection_wants_class(name, false) &&
        (*env)->GetClassMethods(env, class, &count, &methods) == JVMTI_ERROR_NONE)
        for (jint i = 0; i < count; i++)
            consider_method(name, methods[i]);
    jvm_free(methods);
    jvm_free(signature);
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jclass class)
{
    COST_SCOPE;
    consider_class(class);
}

static struct call *pop(struct call *call)
{
    struct call *caller = call->caller;
    (*env)->SetThreadLocalStorage(env, NULL, caller);
    free(call);
    return caller;
}

static struct call *innermost_call(void)
{
    void *stored = NULL;
    (*env)->GetThreadLocalStorage(env, NULL, &stored);
    struct call *call = stored;
    while (call && call->generation != generation)
        call = pop(call);
    return call;
}

static void JNICALL on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method)
{
    if (id_of(method) < 0)
        return;
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    struct call *caller = innermost_call();
    struct call *call = malloc(sizeof(*call));
    if (!call || (*env)->SetThreadLocalStorage(env, NULL, call) != JVMTI_ERROR_NONE) {
        free(call);
        status_dropped("methodCalls", 1);
        return;
    }
    cost_callback_end(begun);
    *call = (struct call){caller, method, generation, jp_monotonic_nanos()};
}

static void JNICALL on_exit_method(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                                   jboolean thrown, jvalue result)
{
    const int id = id_of(method);
    if (id < 0)
        return;
    const int64_t now = jp_monotonic_nanos();
    const int64_t begun = cost_callback_begin((uint64_t)now);
    struct call *call = innermost_call();
    if (call && call->method == method) { /* Or else it began before timing did. */
        const struct ended_call ended = {.java_id = origin_java_id(thread_of_event()),
                                         .start_ns = call->start_ns,
                                         .end_ns = now,
                                         .method = (uint32_t)id,
                                         .thrown = thrown};
        calls_method_ended(jni, ended, (uint32_t)ended.java_id, false);
        pop(call);
    }
    cost_callback_end(begun);
}

void events_restart_call(bool counted)
{
    struct call *call = generation ? innermost_call() : NULL;
    jmethodID method = NULL;
    jlocation location;
    if (call &&
        (*env)->GetFrameLocation(env, NULL, COUNTING_FRAMES, &method, &location) ==
            JVMTI_ERROR_NONE &&
        method == call->method)
        call->start_ns = jp_monotonic_nanos() + (counted ? 0 : TALLY_UNCOUNTED_NS);
}

static bool acquire(void)
{
    if (!env)
        env = jvm_new_env();
    const jvmtiCapabilities wanted = {.can_generate_method_entry_events = 1,
                                      .can_generate_method_exit_events = 1};
    const jvmtiEventCallbacks callbacks = {
        .ClassPrepare = on_class_prepare, .MethodEntry = on_entry, .MethodExit = on_exit_method};
    return env && (*env)->AddCapabilities(env, &wanted) == JVMTI_ERROR_NONE &&
           (*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks)) == JVMTI_ERROR_NONE;
}

static void consider_loaded_classes(JNIEnv *jni)
{
    jclass *classes = NULL;
    const jint count = loaded_classes(jni, &classes);
    for (jint i = 0; i < count; i++) {
        consider_class(classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvm_free(classes);
}

static const char *apply(JNIEnv *jni, bool on)
{
    jvm_enable(env, JVMTI_EVENT_METHOD_ENTRY, false);
    jvm_enable(env, JVMTI_EVENT_METHOD_EXIT, false);
    jvm_enable(env, JVMTI_EVENT_CLASS_PREPARE, false);
    forget_all();
    /* Probes count the arguments and time the suspend functions. */
    selection_share_with_events(on);
    const char *failure = probes_engine.acquire() ? probes_engine.apply(jni, on)
                                                  : "this JVM cannot retransform classes";
    if (failure)
        selection_share_with_events(false);
    if (failure || !on)
        return failure;
    status_warn("method_engine=events keeps every thread in the interpreter, which can make the "
                "application hundreds of times slower; the default, probes, does not");
    jvm_enable(env, JVMTI_EVENT_CLASS_PREPARE, true);
    consider_loaded_classes(jni);
    /* Exits first, so that no call is seen to begin and not to end. */
    if (!jvm_enable(env, JVMTI_EVENT_METHOD_EXIT, true) ||
        !jvm_enable(env, JVMTI_EVENT_METHOD_ENTRY, true))
        return "the JVM refused to send method events";
    return NULL;
}

const struct engine events_engine = {"events", acquire, apply};
