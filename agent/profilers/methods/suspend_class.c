#include "profilers/methods/suspend_class.h"

#include "bytecode/instrument.h"
#include "jvm/binder.h"
#include "jvm/jvm.h"
#include "profilers/methods/probe_class.h"
#include "profilers/methods/selection.h"
#include "profilers/methods/suspend_bytes.h"
#include "support/status.h"

#include <stdatomic.h>

enum {
    MAX_WARNINGS = 16
};

/* Why the end of a suspended call will not be seen. */
enum obstacle {
    FOREIGN_COMPLETION,
    LIST_FULL
};

static jclass suspend_call;
static jmethodID forget_all;

JNIEXPORT void JNICALL Java_java_lang_JvmpulseSuspendCall_cutShort(JNIEnv *jni, jclass class,
                                                                   jint id, jint obstacle);

void Java_java_lang_JvmpulseSuspendCall_cutShort(JNIEnv *jni, jclass class, jint id, jint obstacle)
{
    static atomic_bool warned[TALLY_MAX_METHODS];
    static atomic_int warnings;
    if ((uint32_t)id >= selection_count())
        return;
    status_dropped("suspendedTimes", 1);
    if (atomic_exchange(&warned[id], true) || warnings++ >= MAX_WARNINGS)
        return;
    const struct method_family *family = selection_method((uint32_t)id)->family;
    status_warn("some calls of %s.%s are timed only until they first suspend, which leaves out "
                "their suspended time: %s",
                family->class_name, family->name,
                obstacle == LIST_FULL
                    ? "too many calls are suspended at once"
                    : "their Continuation is not one that Kotlin's compiler made");
}

bool suspend_class_define(JNIEnv *jni)
{
    static const JNINativeMethod cut_short = {"cutShort", "(II)V",
                                              (void *)Java_java_lang_JvmpulseSuspendCall_cutShort};
    if (suspend_call)
        return true;
    jclass class = probe_class_load(jni, SUSPEND_CALL_CLASS, suspend_bytes, sizeof(suspend_bytes));
    /* Looking up a method initialises the class. */
    if (class && (!jvm_was_attached() || binder_register(jni, class, &cut_short, 1)))
        forget_all = (*jni)->GetStaticMethodID(jni, class, "forgetAll", "()V");
    jvm_clear_exception(jni);
    suspend_call = forget_all ? (*jni)->NewGlobalRef(jni, class) : NULL;
    (*jni)->DeleteLocalRef(jni, class);
    return suspend_call != NULL;
}

void suspend_class_forget_calls(JNIEnv *jni)
{
    if (!suspend_call)
        return;
    (*jni)->CallStaticVoidMethod(jni, suspend_call, forget_all);
    jvm_clear_exception(jni);
}
