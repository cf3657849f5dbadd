#include "jvm/natives.h"

#include "jvm/jvm.h"
#include "jvm/vm_structs.h"

#include <pthread.h>
#include <stdatomic.h>

/*
 * HotSpot warns of RegisterNatives for the JDK's classes unless the caller's caller is a class of
 * the boot loader. So the call is made two frames deep in such a class, whose only method is a
 * native one that calls itself.
 */

#define BINDER_CLASS "jvmpulse/Binder"

/* final class jvmpulse.Binder { private static native void bind(int framesToAdd); } */
static const char class_file[] = "\xCA\xFE\xBA\xBE\0\0\0\x34" /* Java 8 */
                                 "\0\7"                       /* Constants 1 to 6 */
                                 "\1\0\17" BINDER_CLASS       /* 1 */
                                 "\7\0\1"                     /* 2 */
                                 "\1\0\20java/lang/Object"    /* 3 */
                                 "\7\0\3"                     /* 4 */
                                 "\1\0\4bind"                 /* 5 */
                                 "\1\0\4(I)V"                 /* 6 */
                                 "\0\x30\0\2\0\4"             /* Access, class, superclass */
                                 "\0\0\0\0"                   /* No interfaces or fields */
                                 "\0\1\1\x0A\0\5\0\6\0\0"     /* The method */
                                 "\0\0";                      /* No attributes */

static jclass binder;
static jmethodID bind_method;

static struct {
    jclass class;
    const JNINativeMethod *methods;
    jint count;
    bool done;
} job;

static void JNICALL bind_beneath(JNIEnv *jni, jclass self, jint frames_to_add)
{
    if (frames_to_add > 0)
        (*jni)->CallStaticVoidMethod(jni, self, bind_method, frames_to_add - 1);
    else
        job.done = (*jni)->RegisterNatives(jni, job.class, job.methods, job.count) == JNI_OK;
    jvm_clear_exception(jni);
}

static bool define_binder(JNIEnv *jni)
{
    const JNINativeMethod method = {"bind", "(I)V", (void *)bind_beneath};
    jclass class = (*jni)->DefineClass(jni, BINDER_CLASS, NULL, (const jbyte *)class_file,
                                       sizeof(class_file) - 1);
    if (class && (*jni)->RegisterNatives(jni, class, &method, 1) == JNI_OK)
        bind_method = (*jni)->GetStaticMethodID(jni, class, method.name, method.signature);
    if (!jvm_clear_exception(jni) && bind_method)
        binder = (*jni)->NewGlobalRef(jni, class);
    (*jni)->DeleteLocalRef(jni, class);
    return binder != NULL;
}

static bool run_job(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count)
{
    if (!binder && !define_binder(jni))
        return false;
    job.class = (*jni)->NewGlobalRef(jni, class);
    job.methods = methods;
    job.count = count;
    job.done = false;
    if (job.class)
        (*jni)->CallStaticVoidMethod(jni, binder, bind_method, 1);
    jvm_clear_exception(jni);
    (*jni)->DeleteGlobalRef(jni, job.class);
    return job.done;
}

bool natives_register(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    const bool done = run_job(jni, class, methods, count);
    pthread_mutex_unlock(&mutex);
    return done;
}

/*
 * A wrapper is bound with RegisterNatives once the JVM runs, at VMInit as at an attach. Swapping it
 * in at NativeMethodBind would need can_generate_early_vmstart, since the JDK binds these methods
 * before JVMTI gives out names.
 */

/* Later, a jmethodID no longer points to the method. */
#define LAST_JDK_WITH_METHOD_POINTERS 25
/* The JDK binds the first two methods among its first two hundred. */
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
    [NATIVE_FILL_IN_STACK_TRACE] = {.name = "fillInStackTrace",
                                    .descriptor = "(I)Ljava/lang/Throwable;"},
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
    if (method == NATIVE_FILL_IN_STACK_TRACE)
        return "java/lang/Throwable";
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
    const bool bound = !jvm_clear_exception(jni) && natives_register(jni, class, &wrapper, 1);
    (*jni)->DeleteLocalRef(jni, class);
    return bound;
}

static void(JNICALL *jvm_fill_in_stack_trace)(JNIEnv *jni, jthrowable exception);

/* All that the JDK's own function does. */
static jthrowable JNICALL fill_in_stack_trace(JNIEnv *jni, jthrowable exception, jint dummy)
{
    jvm_fill_in_stack_trace(jni, exception);
    return exception;
}

/*
 * The JVM binds this method at its first exception. Until then the method points to a function in
 * libjvm that throws UnsatisfiedLinkError.
 */
static void *bound_fill_in_stack_trace(void *function)
{
    if (function ? library_of(function) != jvm_library() : !bind_env)
        return function;
    jvm_fill_in_stack_trace = jvm_symbol("JVM_FillInStackTrace");
    return jvm_fill_in_stack_trace ? (void *)fill_in_stack_trace : NULL;
}

static void rebind(JNIEnv *jni, enum native_method method)
{
    jmethodID id = find_method(jni, method);
    void *function = !id ? NULL : bind_env ? early_function(id) : current_function(id);
    if (id && method == NATIVE_FILL_IN_STACK_TRACE)
        function = bound_fill_in_stack_trace(function);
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
    natives[method].original =
        method == NATIVE_FILL_IN_STACK_TRACE ? bound_fill_in_stack_trace(function) : function;
    return bind_wrapper(jni, method);
}

void *natives_original(enum native_method method)
{
    return natives[method].original;
}
