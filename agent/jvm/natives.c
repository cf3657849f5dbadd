#include "jvm/natives.h"

#include "jvm/binder.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

#include <dlfcn.h>
#include <string.h>

/* Later, a jmethodID no longer points to the method. */
#define LAST_JDK_WITH_METHOD_POINTERS 25

static struct {
    const char *name;
    const char *descriptor;
    void *wrapper;
    void *_Atomic original;
    jmethodID id;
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
    if (bind_env || jvm_was_attached())
        return;
    /* From JDK 9 on, these methods are bound before an ordinary environment may ask for names. */
    bind_env = jvm_listen_early(&(jvmtiCapabilities){.can_generate_native_method_bind_events = 1},
                                &(jvmtiEventCallbacks){.NativeMethodBind = on_bind});
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
}

static const char *class_of(enum native_method method)
{
    if (method == NATIVE_SET_THREAD_NAME)
        return "java/lang/Thread";
    return jvm_version() == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe";
}

/* HotSpot keeps a native method's function right after its Method. */
static void *bound_function(jmethodID id)
{
    const int size = vm_size("Method");
    if (size <= 0 || jvm_version() > LAST_JDK_WITH_METHOD_POINTERS)
        return NULL;
    return *(void **)(*(char **)id + size);
}

/* The function that the method is bound to now, or NULL. */
static void *current_function(JNIEnv *jni, enum native_method method)
{
    if (!natives[method].id) {
        jclass class = (*jni)->FindClass(jni, class_of(method));
        jmethodID id = class ? (*jni)->GetMethodID(jni, class, natives[method].name,
                                                   natives[method].descriptor)
                             : NULL;
        jboolean is_native = false;
        if (!jvm_clear_exception(jni) && id)
            (*jvm_env())->IsMethodNative(jvm_env(), id, &is_native);
        natives[method].id = is_native ? id : NULL;
        (*jni)->DeleteLocalRef(jni, class);
    }
    return natives[method].id ? bound_function(natives[method].id) : NULL;
}

static bool bind_wrapper(JNIEnv *jni, enum native_method method)
{
    const JNINativeMethod wrapper = {(char *)natives[method].name,
                                     (char *)natives[method].descriptor, natives[method].wrapper};
    jclass class = (*jni)->FindClass(jni, class_of(method));
    const bool bound = !jvm_clear_exception(jni) && binder_register(jni, class, &wrapper, 1);
    (*jni)->DeleteLocalRef(jni, class);
    return bound;
}

static void rebind(JNIEnv *jni, enum native_method method)
{
    void *function = current_function(jni, method);
    Dl_info library;
    natives[method].original = function && dladdr(function, &library) ? function : NULL;
    if (natives[method].original && !bind_wrapper(jni, method))
        natives[method].original = NULL;
}

bool natives_install(JNIEnv *jni, enum native_method method)
{
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, false);
    if (jvm_was_attached() && natives[method].wrapper && !natives[method].original)
        rebind(jni, method);
    return natives[method].original != NULL;
}

bool natives_restore(JNIEnv *jni, enum native_method method)
{
    void *original = natives[method].original;
    return original && current_function(jni, method) == original && bind_wrapper(jni, method);
}

void *natives_original(enum native_method method)
{
    return natives[method].original;
}
