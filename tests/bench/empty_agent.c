/* What the JVM charges any agent that listens to an event: this one ignores class loads. */
#include <jvmti.h>

static void JNICALL on_class_load(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    jvmtiEnv *env = NULL;
    const jvmtiEventCallbacks callbacks = {.ClassLoad = on_class_load};
    if ((*vm)->GetEnv(vm, (void **)&env, JVMTI_VERSION_1_2) != JNI_OK ||
        (*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks)) ||
        (*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_CLASS_LOAD, NULL))
        return JNI_ERR;
    return JNI_OK;
}
