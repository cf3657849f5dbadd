/* The entry point, and the agent's life from the JVM's start to its exit. */
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "options.h"
#include "profilers/profiler.h"
#include "ship/windows.h"
#include "support/instance.h"
#include "support/status.h"

#include <unistd.h>

/* Never freed: the agent's threads may outlive the JVM. */
static struct options options;

static void JNICALL on_vm_init(jvmtiEnv *env, JNIEnv *jni, jthread thread)
{
    windows_start(jni, &options);
}

static void JNICALL on_vm_death(jvmtiEnv *env, JNIEnv *jni)
{
    windows_finish(options.flush_timeout_ns);
}

static bool watch_life_cycle(void)
{
    const jvmtiEventCallbacks callbacks = {.VMInit = on_vm_init, .VMDeath = on_vm_death};
    jvmtiEnv *env = jvm_new_env();
    return env && !(*env)->SetEventCallbacks(env, &callbacks, sizeof(callbacks)) &&
           !(*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_VM_DEATH, NULL) &&
           !(*env)->SetEventNotificationMode(env, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
}

/* Any result but JNI_OK ends the JVM, so only `strict` may give one. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *flag, void *reserved)
{
    if (!instance_claim()) {
        log_line("already loaded in this JVM; the second copy stands down and its options are "
                 "ignored");
        return JNI_OK;
    }
    if (options_load(flag, environ, &options) > 0 && options.strict) {
        log_line("not starting the JVM, because an option is bad and strict is on");
        return JNI_ERR;
    }
    if (jvm_init(vm, false) != 0 || !watch_life_cycle()) {
        log_line("this JVM does not offer JVMTI 1.2; the program runs without profiling");
        return JNI_OK;
    }

    identity_init(options.service);
    for (const struct profiler *const *profiler = profilers; *profiler; profiler++)
        if ((*profiler)->load)
            (*profiler)->load(&options);
    return JNI_OK;
}
