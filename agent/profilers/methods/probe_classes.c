#include "profilers/methods/probe_classes.h"

#include "bytecode/instrument.h"
#include "calls/calls.h"
#include "hooks/java_classes.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "profilers/methods/argument_bytes.h"
#include "profilers/methods/arguments.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/probe_bytes.h"
#include "profilers/methods/selection.h"
#include "profilers/methods/suspend_bytes.h"
#include "sampling/origin.h"
#include "support/status.h"

#include <stdatomic.h>

/* JvmpulseProbe. */

/* False if the JVM bound the class to another copy of the agent. */
static bool bound_here;

JNIEXPORT jlong JNICALL Java_java_lang_JvmpulseProbe_layout(JNIEnv *jni, jclass probe, jint field);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseProbe_addSlowly(JNIEnv *jni, jclass probe, jint id,
                                                              jlong thread, jlong start,
                                                              jlong nanos, jboolean thrown,
                                                              jboolean resumed);

jlong Java_java_lang_JvmpulseProbe_layout(JNIEnv *jni, jclass probe, jint field)
{
    const struct tally_layout tally = tally_layout();
    const jlong fields[] = {tally.directory, tally.stripes, tally.lanes, tally.bucket_steps,
                            (intptr_t)sampled_calls.threads};
    bound_here = true;
    return fields[field];
}

void Java_java_lang_JvmpulseProbe_addSlowly(JNIEnv *jni, jclass probe, jint id, jlong thread,
                                            jlong start, jlong nanos, jboolean thrown,
                                            jboolean resumed)
{
    if ((uint32_t)id >= selection_count())
        return;
    const struct ended_call call = {.java_id = resumed ? 0 : thread,
                                    .start_ns = start,
                                    .end_ns = start + nanos,
                                    .method = (uint32_t)id,
                                    .thrown = thrown};
    calls_method_ended(jni, call, (uint32_t)thread, !selection_method(call.method)->is_in_jdk);
}

bool probe_class_define(JNIEnv *jni)
{
    static const JNINativeMethod natives[] = {
        {"layout", "(I)J", (void *)Java_java_lang_JvmpulseProbe_layout},
        {"addSlowly", "(IJJJZZ)V", (void *)Java_java_lang_JvmpulseProbe_addSlowly},
        {0},
    };
    static struct java_class class = {.files = probe_bytes, .natives = natives};
    return java_class_define(jni, &class) && bound_here;
}

/* JvmpulseArguments. */

#define ELLIPSIS "\xe2\x80\xa6"

enum {
    MAX_CHARS = 256,
    MAX_BYTES_PER_CHAR = 3,
    SURROGATE_MASK = 0xfc00,
    HIGH_SURROGATE = 0xd800,
};

enum outcome {
    OUTCOME_TEXT,
    OUTCOME_UNPRINTABLE,
    OUTCOME_IGNORED
};

static void count_text(JNIEnv *jni, struct argument *argument, jstring text)
{
    jsize length = (*jni)->GetStringLength(jni, text);
    const bool is_cut = length > MAX_CHARS;
    if (is_cut) {
        jchar last = 0;
        (*jni)->GetStringRegion(jni, text, MAX_CHARS - 1, 1, &last);
        length = MAX_CHARS - ((last & SURROGATE_MASK) == HIGH_SURROGATE);
    }
    char bytes[(size_t)MAX_CHARS * MAX_BYTES_PER_CHAR + sizeof(ELLIPSIS)];
    memset(bytes, 0, (size_t)length * MAX_BYTES_PER_CHAR + 1); /* JNI promises no terminator. */
    (*jni)->GetStringUTFRegion(jni, text, 0, length, bytes);
    if (is_cut)
        memcpy(bytes + strlen(bytes), ELLIPSIS, sizeof(ELLIPSIS));
    argument_counts_add(argument, bytes);
}

JNIEXPORT void JNICALL Java_java_lang_JvmpulseArguments_add(JNIEnv *jni, jclass class, jint id,
                                                            jint outcome, jstring text);

void Java_java_lang_JvmpulseArguments_add(JNIEnv *jni, jclass class, jint id, jint outcome,
                                          jstring text)
{
    struct argument *argument = argument_counts_find(id);
    if (!argument)
        return;
    if (outcome == OUTCOME_TEXT && text)
        count_text(jni, argument, text);
    else if (outcome == OUTCOME_UNPRINTABLE)
        argument_counts_add(argument, NULL);
    events_restart_call(outcome != OUTCOME_IGNORED);
}

bool argument_class_define(JNIEnv *jni)
{
    static const JNINativeMethod natives[] = {
        {"add", "(IILjava/lang/String;)V", (void *)Java_java_lang_JvmpulseArguments_add},
        {0},
    };
    static struct java_class class = {.files = argument_bytes, .natives = natives};
    return java_class_define(jni, &class);
}

/* JvmpulseSuspendCall. */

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
    static const JNINativeMethod natives[] = {
        {"cutShort", "(II)V", (void *)Java_java_lang_JvmpulseSuspendCall_cutShort},
        {0},
    };
    static struct java_class class = {.files = suspend_bytes, .natives = natives};
    if (!suspend_call && java_class_define(jni, &class)) {
        forget_all = (*jni)->GetStaticMethodID(jni, class.defined, "forgetAll", "()V");
        suspend_call = jvm_clear_exception(jni) ? NULL : class.defined;
    }
    return suspend_call != NULL;
}

void suspend_class_forget_calls(JNIEnv *jni)
{
    if (!suspend_call)
        return;
    (*jni)->CallStaticVoidMethod(jni, suspend_call, forget_all);
    jvm_clear_exception(jni);
}
