#include "profilers/methods/argument_class.h"

#include "jvm/binder.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "profilers/methods/argument_bytes.h"
#include "profilers/methods/argument_counts.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/probe_class.h"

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

static bool define(JNIEnv *jni)
{
    static const JNINativeMethod add = {"add", "(IILjava/lang/String;)V",
                                        (void *)Java_java_lang_JvmpulseArguments_add};
    jclass class = probe_class_load(jni, ARGUMENT_CLASS, argument_bytes, sizeof(argument_bytes));
    /* Looking up a method initialises the class. */
    const bool works = class && (!jvm_was_attached() || binder_register(jni, class, &add, 1)) &&
                       (*jni)->GetStaticMethodID(jni, class, "enter", "()J");
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, class);
    return works;
}

bool argument_class_define(JNIEnv *jni)
{
    static bool defined;
    if (!defined)
        defined = define(jni);
    return defined;
}
