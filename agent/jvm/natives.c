/*
 * A wrapper is bound with RegisterNatives once the JVM runs, at VMInit as at an attach. Swapping it
 * in at NativeMethodBind would need can_generate_early_vmstart, since the JDK binds these methods
 * before JVMTI gives out names.
 */
#include "jvm/natives.h"

#include "jvm/binder.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

#include <stdatomic.h>

/* Later, a jmethodID no longer points to the method. */
#define LAST_JDK_WITH_METHOD_POINTERS 25
/* The JDK binds both methods among its first two hundred. */
#define MAX_EARLY_BINDINGS 512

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

/* Kept only where a Method cannot be read: what the JVM bound while it started. */
static jvmtiEnv *bind_env;
static struct {
    _Atomic(jmethodID) id;
    void *function;
} early_bindings[MAX_EARLY_BINDINGS];
static atomic_uint early_binding_count;

static void JNICALL on_bind(jvmtiEnv *env, JNIEnv *jni, jthread thread, jmethodID method,
                            void *address, void **new_address)
{
    const unsigned index = early_binding_count++;
    if (index >= MAX_EARLY_BINDINGS)
        return;
    early_bindings[index].function = *new_address; /* Another agent's wrapper, if it came first. */
    early_bindings[index].id = method;
}

static void *early_function(jmethodID id)
{
    for (int i = MAX_EARLY_BINDINGS - 1; i >= 0; i--)
        if (early_bindings[i].id == id)
            return early_bindings[i].function;
    return NULL;
}

/* HotSpot keeps a native method's function right after its Method. Not positive if unknown. */
static int function_offset(void)
{
    static int offset;
    if (!offset)
        offset = jvm_version() > LAST_JDK_WITH_METHOD_POINTERS ? -1 : vm_size("Method");
    return offset;
}

void natives_wrap(enum native_method method, void *wrapper)
{
    natives[method].wrapper = wrapper;
    if (bind_env || jvm_was_attached() || function_offset() > 0)
        return;
    bind_env = jvm_listen_shared(&(jvmtiCapabilities){.can_generate_native_method_bind_events = 1},
                                 &(jvmtiEventCallbacks){.NativeMethodBind = on_bind});
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, true);
}

static const char *class_of(enum native_method method)
{
    if (method == NATIVE_SET_THREAD_NAME)
        return "java/lang/Thread";
    return jvm_version() == 8 ? "sun/misc/Unsafe" : "jdk/internal/misc/Unsafe";
}

/* NULL if this JDK has no such native method. */
static jmethodID find_method(JNIEnv *jni, enum native_method method)
{
    if (!natives[method].id) {
        jclass class = jvm_boot_class(jni, class_of(method));
        jmethodID id = class ? (*jni)->GetMethodID(jni, class, natives[method].name,
                                                   natives[method].descriptor)
                             : NULL;
        jboolean is_native = false;
        if (!jvm_clear_exception(jni) && id)
            (*jvm_env())->IsMethodNative(jvm_env(), id, &is_native);
        natives[method].id = is_native ? id : NULL;
        (*jni)->DeleteLocalRef(jni, class);
    }
    return natives[method].id;
}

/* The function that the method is bound to now, or NULL if that cannot be read. */
static void *current_function(jmethodID id)
{
    return function_offset() > 0 ? *(void **)(*(char **)id + function_offset()) : NULL;
}

static bool bind_wrapper(JNIEnv *jni, enum native_method method)
{
    const JNINativeMethod wrapper = {(char *)natives[method].name,
                                     (char *)natives[method].descriptor, natives[method].wrapper};
    jclass class = jvm_boot_class(jni, class_of(method));
    const bool bound = !jvm_clear_exception(jni) && binder_register(jni, class, &wrapper, 1);
    (*jni)->DeleteLocalRef(jni, class);
    return bound;
}

static void rebind(JNIEnv *jni, enum native_method method)
{
    jmethodID id = find_method(jni, method);
    void *function = !id ? NULL : bind_env ? early_function(id) : current_function(id);
    natives[method].original = library_of(function) ? function : NULL;
    if (natives[method].original && !bind_wrapper(jni, method))
        natives[method].original = NULL;
}

bool natives_install(JNIEnv *jni, enum native_method method)
{
    jvm_enable(bind_env, JVMTI_EVENT_NATIVE_METHOD_BIND, false);
    if (natives[method].wrapper && !natives[method].original)
        rebind(jni, method);
    return natives[method].original != NULL;
}

bool natives_restore(JNIEnv *jni, enum native_method method)
{
    void *function = natives[method].original ? current_function(natives[method].id) : NULL;
    if (!function || function == natives[method].wrapper)
        return false;
    /* If the other profiler came first, `original` is its wrapper, which it has now withdrawn. */
    if (function != natives[method].original && library_of(function) != jvm_library())
        return false;
    natives[method].original = function;
    return bind_wrapper(jni, method);
}

void *natives_original(enum native_method method)
{
    return natives[method].original;
}
