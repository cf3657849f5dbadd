#include "profilers/methods/probe_classes.h"

#include "bytecode/instrument.h"
#include "bytecode/rewriter.h"
#include "calls/calls.h"
#include "jvm/jvm.h"
#include "jvm/natives.h"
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

static const struct renaming for_jdk_8[] = {
    {"java/lang/JvmpulseMemory", "sun/misc/Unsafe"},
    {"Ljava/lang/JvmpulseMemory;", "Lsun/misc/Unsafe;"},
    {"()Ljava/lang/JvmpulseMemory;", "()Lsun/misc/Unsafe;"},
    {"compareAndSetLong", "compareAndSwapLong"},
    {"putLongRelease", "putOrderedLong"},
};

static const struct renaming for_later_jdks[] = {
    {"java/lang/JvmpulseMemory", "jdk/internal/misc/Unsafe"},
    {"Ljava/lang/JvmpulseMemory;", "Ljdk/internal/misc/Unsafe;"},
    {"()Ljava/lang/JvmpulseMemory;", "()Ljdk/internal/misc/Unsafe;"},
};

/* A class that the agent carries as bytes. */
struct embedded_class {
    const char *name;
    const void *bytes;
    size_t size;
    JNINativeMethod natives[2]; /* The second may be zeros. */
};

/* Returns a local reference; or NULL, perhaps with an exception pending. */
static jclass define_and_bind(JNIEnv *jni, const struct embedded_class *embedded)
{
    const bool is_8 = jvm_version() == 8;
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    if (rename_constants(embedded->bytes, embedded->size, is_8 ? for_jdk_8 : for_later_jdks,
                         is_8 ? JP_COUNT(for_jdk_8) : JP_COUNT(for_later_jdks), &bytes) < 0)
        return NULL;
    jclass class = (*jni)->DefineClass(jni, embedded->name, NULL, (const jbyte *)bytes.data,
                                       (jsize)bytes.size);
    /*
     * The JVM finds the native methods by name, since RegisterNatives would print a warning on the
     * application's stdout. But it does not search an agent until its first attach has returned.
     */
    if (!class || !jvm_was_attached() ||
        natives_register(jni, class, embedded->natives, embedded->natives[1].name ? 2 : 1))
        return class;
    (*jni)->DeleteLocalRef(jni, class);
    return NULL;
}

/* Looking up a method initialises the class, which must happen before any probe runs. */
static bool define_with_enter(JNIEnv *jni, const struct embedded_class *embedded)
{
    jclass class = define_and_bind(jni, embedded);
    const bool works = class && (*jni)->GetStaticMethodID(jni, class, "enter", "()J");
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, class);
    return works;
}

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
    static const struct embedded_class embedded = {
        PROBE_CLASS,
        probe_bytes,
        sizeof(probe_bytes),
        {{"layout", "(I)J", (void *)Java_java_lang_JvmpulseProbe_layout},
         {"addSlowly", "(IJJJZZ)V", (void *)Java_java_lang_JvmpulseProbe_addSlowly}}};
    static bool defined;
    if (!defined)
        defined = define_with_enter(jni, &embedded) && bound_here;
    return defined;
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
    static const struct embedded_class embedded = {
        ARGUMENT_CLASS,
        argument_bytes,
        sizeof(argument_bytes),
        {{"add", "(IILjava/lang/String;)V", (void *)Java_java_lang_JvmpulseArguments_add}}};
    static bool defined;
    if (!defined)
        defined = define_with_enter(jni, &embedded);
    return defined;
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
    static const struct embedded_class embedded = {
        SUSPEND_CALL_CLASS,
        suspend_bytes,
        sizeof(suspend_bytes),
        {{"cutShort", "(II)V", (void *)Java_java_lang_JvmpulseSuspendCall_cutShort}}};
    if (suspend_call)
        return true;
    jclass class = define_and_bind(jni, &embedded);
    if (class) /* Looking up a method initialises the class. */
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
