#include "jvm/virtual_threads.h"

#include "jvm/jvm.h"

#include <string.h>

#define FIRST_RELEASE 21
/* can_support_virtual_threads, which the headers of older JDKs do not name. */
#define CAPABILITY_BIT 44

bool virtual_threads_in_use(JNIEnv *jni)
{
    static _Atomic bool in_use;
    if (in_use || jvm_version() < FIRST_RELEASE)
        return in_use;

    jclass class = jvm_boot_class(jni, "java/lang/VirtualThread");
    in_use = jvm_class_has_status(class, JVMTI_CLASS_STATUS_INITIALIZED);
    return in_use;
}

static void free_extension(jvmtiExtensionFunctionInfo *extension)
{
    for (jint i = 0; i < extension->param_count; i++)
        jvm_free(extension->params[i].name);
    jvm_free(extension->params);
    jvm_free(extension->errors);
    jvm_free(extension->short_description);
    jvm_free(extension->id);
}

static jvmtiExtensionFunction find_extension(jvmtiEnv *env, const char *id)
{
    jint count = 0;
    jvmtiExtensionFunctionInfo *extensions = NULL;
    if ((*env)->GetExtensionFunctions(env, &count, &extensions))
        return NULL;
    jvmtiExtensionFunction found = NULL;
    for (jint i = 0; i < count; i++) {
        if (strcmp(extensions[i].id, id) == 0)
            found = extensions[i].func;
        free_extension(&extensions[i]);
    }
    jvm_free(extensions);
    return found;
}

jthread virtual_thread_on(jthread carrier)
{
    static bool looked;
    static jvmtiExtensionFunction get_virtual_thread;
    jvmtiEnv *env = jvm_env();
    if (!looked && jvm_version() >= FIRST_RELEASE) {
        jvmtiCapabilities capabilities = {0};
        ((unsigned char *)&capabilities)[CAPABILITY_BIT / 8] = 1 << CAPABILITY_BIT % 8;
        if (!(*env)->AddCapabilities(env, &capabilities))
            get_virtual_thread = find_extension(env, "com.sun.hotspot.functions.GetVirtualThread");
    }
    looked = true;
    jthread mounted = NULL;
    return get_virtual_thread && !get_virtual_thread(env, carrier, &mounted) ? mounted : NULL;
}
