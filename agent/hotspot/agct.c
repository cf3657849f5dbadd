/* Meets the preconditions of AsyncGetCallTrace. */
#include "hotspot/agct.h"

#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "support/cost.h"

static jvmtiEnv *agct_env;

/* The walk reports a method by its jmethodID, but cannot create one. */
static void create_method_ids(jvmtiEnv *env, jclass class)
{
    jint count = 0;
    jmethodID *methods = NULL;
    if ((*env)->GetClassMethods(env, class, &count, &methods) == JVMTI_ERROR_NONE)
        jvm_free(methods);
}

/* On JDK 8 the time grows with the number of methods in the class's loader. */
static void JNICALL on_class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    const int64_t begun = cost_callback_begin((uint64_t)jp_monotonic_nanos());
    create_method_ids(env, class);
    cost_callback_end(begun);
}

/* The walk refuses to run unless this event has a listener. */
static void JNICALL on_class_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
}

bool agct_start(JNIEnv *jni)
{
    if (async_get_call_trace)
        return true;
    if (!agct_env)
        agct_env = jvm_listen(NULL, &(jvmtiEventCallbacks){.ClassLoad = on_class_load,
                                                           .ClassPrepare = on_class_prepare});
    call_trace_function *function = (call_trace_function *)jvm_symbol("AsyncGetCallTrace");
    if (!function || !jvm_enable(agct_env, JVMTI_EVENT_CLASS_LOAD, true) ||
        !jvm_enable(agct_env, JVMTI_EVENT_CLASS_PREPARE, true))
        return false;

    jint count = 0;
    jclass *classes = NULL;
    (*agct_env)->GetLoadedClasses(agct_env, &count, &classes);
    for (jint i = 0; i < count; i++)
        create_method_ids(agct_env, classes[i]);
    jvm_free(classes);
    async_get_call_trace = function;
    return true;
}

void agct_stop(void)
{
    if (!async_get_call_trace)
        return;
    async_get_call_trace = NULL;
    jvm_enable(agct_env, JVMTI_EVENT_CLASS_PREPARE, false);
    jvm_enable(agct_env, JVMTI_EVENT_CLASS_LOAD, false);
}
