/*
 * An agent that prints each call from native code into Java, once the JVM has started, as
 * "called CLASS METHOD".
 */
#include <jvmti.h>
#include <stdio.h>

static void JNICALL on_entry(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method)
{
    jint depth = 0;
    jclass holder = NULL;
    char *class_name = NULL;
    char *method_name = NULL;
    if ((*jvmti)->GetFrameCount(jvmti, NULL, &depth) || depth != 1 ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &holder) ||
        (*jvmti)->GetClassSignature(jvmti, holder, &class_name, NULL) ||
        (*jvmti)->GetMethodName(jvmti, method, &method_name, NULL, NULL))
        return;
    dprintf(2, "called %s %s\n", class_name, method_name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)class_name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)method_name);
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *option, void *reserved)
{
    jvmtiEnv *jvmti = NULL;
    const jvmtiCapabilities capabilities = {.can_generate_method_entry_events = 1};
    const jvmtiEventCallbacks callbacks = {.MethodEntry = on_entry};
    return (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) ||
           (*jvmti)->AddCapabilities(jvmti, &capabilities) ||
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)) ||
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_METHOD_ENTRY, NULL);
}
