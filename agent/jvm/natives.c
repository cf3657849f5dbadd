#include "jvm/natives.h"

#include "jvm/jvm.h"

#include <string.h>

static struct {
    const char *name;
    const char *descriptor;
    void *wrapper;
    void *_Atomic original;
} natives[NATIVE_METHODS] = {
    [NATIVE_PARK] = {.name = "park", .descriptor = "(ZJ)V"},
    [NATIVE_SET_THREAD_NAME] = {.name = "setNativeName", .descriptor = "(Ljava/lang/String;)V"},
};

static jvmtiEnv *bind_env;

/* Listens during the JVM's own start only, when no class but the JDK's can have these names. */
static void JNICALL on_bind(jvmtiEnv *env, JNIEnv *jni, jthread thread, jmethodID method,
                            void *address, void **new_address)
{
    char *name = NULL;
    char *descriptor = NULL;
    if ((*env)->GetMethodName(env, method, &name, &descriptor, NULL))
        return;
    for (int i = 0; i < NATIVE_METHODS; i++) {
        if (natives[i].wrapper && strcmp(name, natives[i].name) == 0 &&
            strcmp(descriptor, natives[i].descriptor) == 0) {
            natives[i].original = *new_address; /* Another agent's wrapper, if it came first. */
            *new_address = natives[i].wrapper;
        }
    }
    jvm_free(name);
    jvm_free(descriptor);
}

void natives_wrap(enum native_method method, void *wrapper)
{
    natives[method].wrapper = wrapper;
    if (bind_env)
        return;
    /* From JDK 9 on, these methods are bound before an ordinary environment may ask for names. */
    const jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1,
                                            .can_generate_early_vmstart = jvm_version() >= 9};
    bind_env = jvm_listen(&capabilities, &(jvmtiEventCallbacks){.NativeMethodBind = on_bind});
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
}

bool natives_install(JNIEnv *jni, enum native_method method)
{
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, false);
    return natives[method].original != NULL;
}

void *natives_original(enum native_method method)
{
    return natives[method].original;
}
