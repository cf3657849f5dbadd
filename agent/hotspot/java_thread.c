#include "hotspot/java_thread.h"

#include "hotspot/heap.h"
#include "hotspot/layout.h"
#include "jvm/jvm.h"

#include <unistd.h>

#define FIRST_RELEASE_WITH_HOLDER 19

static jfieldID holder_id, status_id;

static uintptr_t find_field(JNIEnv *jni, jobject object, const char *name, const char *type,
                            jfieldID *field)
{
    jclass class = object ? (*jni)->GetObjectClass(jni, object) : NULL;
    *field = class ? (*jni)->GetFieldID(jni, class, name, type) : NULL;
    return jvm_clear_exception(jni) ? 0 : heap_field_offset(*field);
}

/* Reads the calling thread's status as it would another's, to see that the offsets are right. */
static bool find_status(JNIEnv *jni, uintptr_t own)
{
    struct java_thread_layout *out = &java_thread_layout;
    jobject owner = NULL;
    jfieldID field = NULL;
    (*jvm_env())->GetCurrentThread(jvm_env(), &owner);
    out->id_field = find_field(jni, owner, "tid", "J", &field);
    if (vm.release >= FIRST_RELEASE_WITH_HOLDER) {
        out->holder_field =
            find_field(jni, owner, "holder", "Ljava/lang/Thread$FieldHolder;", &holder_id);
        owner = out->holder_field ? (*jni)->GetObjectField(jni, owner, holder_id) : NULL;
    }
    out->status_field = find_field(jni, owner, "threadStatus", "I", &status_id);
    /* After an attach the collector may be moving the object, so a call into the JVM waits it out.
     */
    for (int tries = 0; out->status_field && tries < 3; tries++)
        if ((*jni)->GetObjectClass(jni, owner) &&
            java_thread_status(own) == (JVMTI_THREAD_STATE_ALIVE | JVMTI_THREAD_STATE_RUNNABLE))
            return true;
    return false;
}

bool java_thread_init(JNIEnv *jni)
{
    const uintptr_t own = (uintptr_t)jvm_own_thread(jni);
    const struct stack_bounds stack = java_thread_stack(own);
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    java_thread_layout.from_jni = (ptrdiff_t)(own - (uintptr_t)jni);
    return here >= stack.low && here < stack.high && !java_thread_in_java(own) &&
           (pid_t)vm_read(vm_read(own, vm.thread_os_thread), vm.os_thread_id) == gettid() &&
           find_status(jni, own);
}

jint java_thread_status_by_jni(JNIEnv *jni, jobject thread)
{
    jobject owner = holder_id ? (*jni)->GetObjectField(jni, thread, holder_id) : thread;
    return owner ? (*jni)->GetIntField(jni, owner, status_id) : 0;
}
