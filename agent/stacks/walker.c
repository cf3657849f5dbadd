/* Meets the preconditions of AsyncGetCallTrace. */
#include "stacks/walker.h"

#include "jvm/code_cache.h"
#include "jvm/jvm.h"
#include "jvm/stub_names.h"
#include "jvm/vm_structs.h"
#include "stacks/call_trace.h"
#include "stacks/runtime_calls.h"
#include "support/status.h"

static jvmtiEnv *walker_env;

/* The walk reports a method by its jmethodID, but cannot create one. */
static void create_method_ids(jvmtiEnv *env, jclass class)
{
    jint count = 0;
    jmethodID *methods = NULL;
    if ((*env)->GetClassMethods(env, class, &count, &methods) == JVMTI_ERROR_NONE)
        jvm_free(methods);
}

static void JNICALL on_class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    create_method_ids(env, class);
}

/* The walk refuses to run unless this event has a listener. */
static void JNICALL on_class_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
}

/* Without this flag, compiled code knows its methods and lines at safepoints only. */
static void choose_positions(bool exact)
{
    bool is_default = false;
    bool *flag = vm_flag("DebugNonSafepoints", &is_default);
    if (flag && is_default && exact)
        *flag = true;
    if (flag && *flag) {
        if (!exact)
            status_warn("exact_positions=off has no effect, because DebugNonSafepoints is set");
        return;
    }
    const char *cause = !flag        ? "this JVM does not show its flags"
                        : is_default ? "exact_positions is off"
                                     : "the JVM was started with -XX:-DebugNonSafepoints";
    status_off("exactPositions",
               "%s, so inlined code may be charged to the method or line next to it", cause);
}

void walker_load(bool exact_positions)
{
    const jvmtiEventCallbacks callbacks = {.ClassLoad = on_class_load,
                                           .ClassPrepare = on_class_prepare};
    if (walker_env)
        return;
    walker_env = jvm_listen_shared(NULL, &callbacks);
    choose_positions(exact_positions);
    stub_names_load();
}

void walker_start(JNIEnv *jni)
{
    if (async_get_call_trace)
        return;
    call_trace_function *function = (call_trace_function *)jvm_symbol("AsyncGetCallTrace");
    if (!function || !jvm_enable(walker_env, JVMTI_EVENT_CLASS_LOAD, true) ||
        !jvm_enable(walker_env, JVMTI_EVENT_CLASS_PREPARE, true)) {
        status_off("javaFrames", "this JVM does not offer AsyncGetCallTrace, so samples of running "
                                 "threads have no Java frames");
        return;
    }

    if (!code_cache_init()) {
        status_off("javaFrames", "this JVM does not describe its code cache, so samples have Java "
                                 "frames only while a thread is in native code");
    } else if (!runtime_calls_init(jni)) {
        status_off("runtimeCalls",
                   "the layout of this JVM's frames is not known, so calls into its "
                   "runtime may lack their Java frames");
    }

    jint count = 0;
    jclass *classes = NULL;
    if ((*jni)->PushLocalFrame(jni, 16) != JNI_OK) {
        jvm_clear_exception(jni);
        return;
    }
    (*walker_env)->GetLoadedClasses(walker_env, &count, &classes);
    for (jint i = 0; i < count; i++)
        create_method_ids(walker_env, classes[i]);
    jvm_free(classes);
    (*jni)->PopLocalFrame(jni, NULL);
    async_get_call_trace = function;
}

void walker_abandon(void)
{
    async_get_call_trace = NULL;
    code_layout.ready = false;
}
