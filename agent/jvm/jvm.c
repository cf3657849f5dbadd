#include "jvm/jvm.h"

#include "jvm/vm_structs.h"
#include "jvmpulse/util.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

static JavaVM *java_vm;
static jvmtiEnv *plain_env;
static void *libjvm;
static jobject system_group;
static int feature_release;
static bool was_attached;

int jvm_init(JavaVM *vm, bool attached)
{
    java_vm = vm;
    plain_env = jvm_new_env();
    if (!plain_env)
        return -ENOTSUP;

    /* JVMTI's major version follows the JDK's from 9 on; JDK 8 has 1.2. */
    jint version = 0;
    (*plain_env)->GetVersionNumber(plain_env, &version);
    const int major = (version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR;
    feature_release = major == 1 ? 8 : major;

    /* A program that embeds the JVM may have loaded it with RTLD_LOCAL. */
    Dl_info library;
    if (dladdr((void *)(*vm)->GetEnv, &library))
        libjvm = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (libjvm)
        vm_structs_init(libjvm);
    was_attached = attached || (feature_release == 8 && jvm_flag_is_on("RequireSharedSpaces"));
    return 0;
}

JavaVM *jvm_vm(void)
{
    return java_vm;
}

bool jvm_was_attached(void)
{
    return was_attached;
}

int jvm_version(void)
{
    return feature_release;
}

jvmtiEnv *jvm_new_env(void)
{
    jvmtiEnv *env = NULL;
    if ((*java_vm)->GetEnv(java_vm, (void **)&env, JVMTI_VERSION_1_2) != JNI_OK)
        return NULL;
    return env;
}

jvmtiEnv *jvm_env(void)
{
    return plain_env;
}

void jvm_free(void *memory)
{
    if (memory)
        (*plain_env)->Deallocate(plain_env, memory);
}

void *jvm_symbol(const char *name)
{
    return libjvm ? dlsym(libjvm, name) : NULL;
}

const void *library_of(const void *address)
{
    Dl_info library;
    return address && dladdr(address, &library) ? library.dli_fbase : NULL;
}

const void *jvm_library(void)
{
    return library_of((void *)(*java_vm)->GetEnv);
}

bool jvm_flag_is_on(const char *name)
{
    bool is_default;
    const bool *value = vm_flag(name, &is_default);
    return value && *value;
}

void jvm_await_end_of_pause(void)
{
    jlong (*total_memory)(void) = jvm_symbol("JVM_TotalMemory");
    if (total_memory)
        total_memory();
}

bool jvm_clear_exception(JNIEnv *jni)
{
    if (!(*jni)->ExceptionCheck(jni))
        return false;
    (*jni)->ExceptionClear(jni);
    return true;
}

jvmtiEnv *jvm_listen(const jvmtiCapabilities *capabilities, const jvmtiEventCallbacks *callbacks)
{
    jvmtiEnv *env = jvm_new_env();
    if (env && ((capabilities && (*env)->AddCapabilities(env, capabilities)) ||
                (*env)->SetEventCallbacks(env, callbacks, sizeof(*callbacks)))) {
        (*env)->DisposeEnvironment(env);
        return NULL;
    }
    return env;
}

jvmtiEnv *jvm_listen_shared(const jvmtiCapabilities *capabilities,
                            const jvmtiEventCallbacks *callbacks)
{
    static void *all[sizeof(jvmtiEventCallbacks) / sizeof(void *)];
    void *added[JP_COUNT(all)];
    if (!plain_env || (capabilities && (*plain_env)->AddCapabilities(plain_env, capabilities)))
        return NULL;
    memcpy((void *)added, callbacks, sizeof(added));
    for (size_t i = 0; i < JP_COUNT(all); i++)
        if (added[i])
            all[i] = added[i];
    return (*plain_env)->SetEventCallbacks(plain_env, (jvmtiEventCallbacks *)all, sizeof(all))
               ? NULL
               : plain_env;
}

bool jvm_has_generational_zgc(void)
{
    const int first_release_with_one_zgc = 24;
    return jvm_flag_is_on("UseZGC") &&
           (jvm_version() >= first_release_with_one_zgc || jvm_flag_is_on("ZGenerational"));
}

bool jvm_enable(jvmtiEnv *env, jvmtiEvent event, bool on)
{
    return env &&
           !(*env)->SetEventNotificationMode(env, on ? JVMTI_ENABLE : JVMTI_DISABLE, event, NULL);
}

/* In the main group a thread would show in Thread.activeCount(), which programs wait on. */
void jvm_prepare_joining(JNIEnv *jni)
{
    jint count = 0;
    jthreadGroup *groups = NULL;
    (*plain_env)->GetTopThreadGroups(plain_env, &count, &groups);
    system_group = count > 0 ? (*jni)->NewGlobalRef(jni, groups[0]) : NULL;
    jvm_free(groups);
}

JNIEnv *jvm_join(const char *name)
{
    JNIEnv *jni = NULL;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, (char *)name, system_group};
    if ((*java_vm)->AttachCurrentThreadAsDaemon(java_vm, (void **)&jni, &arguments) != JNI_OK)
        return NULL;
    return jni;
}

JNIEnv *jvm_own_jni(void)
{
    JNIEnv *jni = NULL;
    return (*java_vm)->GetEnv(java_vm, (void **)&jni, JNI_VERSION_1_6) == JNI_OK ? jni : NULL;
}

jclass jvm_boot_class(JNIEnv *jni, const char *name)
{
    typedef jclass JNICALL function(JNIEnv *, const char *);
    function *find = (function *)jvm_symbol("JVM_FindClassFromBootLoader");
    jclass class = find ? find(jni, name) : NULL;
    return jvm_clear_exception(jni) ? NULL : class;
}

char *jvm_signature_of(JNIEnv *jni, jobject object)
{
    char *signature = NULL;
    jclass class = (*jni)->GetObjectClass(jni, object);
    (*plain_env)->GetClassSignature(plain_env, class, &signature, NULL);
    (*jni)->DeleteLocalRef(jni, class);
    return signature;
}

bool jvm_class_has_status(jclass class, jint wanted)
{
    jint status = 0;
    return class && !(*plain_env)->GetClassStatus(plain_env, class, &status) && (status & wanted);
}

jfieldID jvm_field(JNIEnv *jni, jclass class, const char *name, const char *type)
{
    jfieldID field = class ? (*jni)->GetFieldID(jni, class, name, type) : NULL;
    return jvm_clear_exception(jni) ? NULL : field;
}

jfieldID jvm_thread_field(JNIEnv *jni, const char *name, const char *type)
{
    jclass class = jvm_boot_class(jni, "java/lang/Thread");
    jfieldID field = jvm_field(jni, class, name, type);
    (*jni)->DeleteLocalRef(jni, class);
    return field;
}

const char *jvm_own_thread(JNIEnv *jni)
{
    jfieldID eetop = jvm_thread_field(jni, "eetop", "J");
    jthread current = NULL;
    if (!eetop || (*plain_env)->GetCurrentThread(plain_env, &current))
        return NULL;
    return (const char *)(intptr_t)(*jni)->GetLongField(jni, current, eetop);
}

jthread jvm_calling_thread(void)
{
    jthread current = NULL;
    if (feature_release >= 19)
        (*plain_env)->GetCurrentThread(plain_env, &current);
    return current;
}
