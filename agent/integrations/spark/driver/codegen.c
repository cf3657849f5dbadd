#include "integrations/spark/driver/codegen.h"

#include "hotspot/class_notes.h"
#include "integrations/integrations.h"
#include "integrations/scala_values_classes.h"
#include "integrations/spark/driver/generated_code.h"
#include "integrations/spark_code_classes.h"
#include "jvm/jvm.h"
#include "support/status.h"

#define CODEGEN "org/apache/spark/sql/catalyst/expressions/codegen/"
#define EXECUTION "org/apache/spark/sql/execution/"
#define DROPPED "sparkOperators"

JNIEXPORT jstring JNICALL Java_java_lang_JvmpulseSparkCode_operatorsIn(JNIEnv *jni, jclass class,
                                                                       jstring source);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkCode_note(JNIEnv *jni, jclass class,
                                                             jclass iterator, jstring operators);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseSparkCode_dropped(JNIEnv *jni, jclass class);

jstring Java_java_lang_JvmpulseSparkCode_operatorsIn(JNIEnv *jni, jclass class, jstring source)
{
    const char *text = (*jni)->GetStringUTFChars(jni, source, NULL);
    if (!text)
        return NULL;
    char operators[GENERATED_OPERATORS_SIZE];
    generated_code_operators(text, operators);
    (*jni)->ReleaseStringUTFChars(jni, source, text);
    return *operators ? (*jni)->NewStringUTF(jni, operators) : NULL;
}

void Java_java_lang_JvmpulseSparkCode_note(JNIEnv *jni, jclass class, jclass iterator,
                                           jstring operators)
{
    const char *text = operators ? (*jni)->GetStringUTFChars(jni, operators, NULL) : NULL;
    if (operators && !text)
        return;
    status_dropped(DROPPED, !class_notes_set(iterator, text));
    if (text)
        (*jni)->ReleaseStringUTFChars(jni, operators, text);
}

void Java_java_lang_JvmpulseSparkCode_dropped(JNIEnv *jni, jclass class)
{
    status_dropped(DROPPED, 1);
}

static const JNINativeMethod natives[] = {
    {"operatorsIn", "(Ljava/lang/String;)Ljava/lang/String;",
     (void *)Java_java_lang_JvmpulseSparkCode_operatorsIn},
    {"note", "(Ljava/lang/Class;Ljava/lang/String;)V",
     (void *)Java_java_lang_JvmpulseSparkCode_note},
    {"dropped", "()V", (void *)Java_java_lang_JvmpulseSparkCode_dropped},
    {0},
};

static const struct hook hooks[] = {
    {CODEGEN "CodeGenerator$", "doCompile", "(L" CODEGEN "CodeAndComment;)Lscala/Tuple2;",
     .exit = {"compiled", "1r"}},
    {EXECUTION "BufferedRowIterator", "<init>", "()V", .exit = {"iteratorMade", "t"}},
    {EXECUTION "WholeStageCodegenExec", "doExecute", "()Lorg/apache/spark/rdd/RDD;",
     .exit = {"executed", "tr"}},
};

/* Without the hooks, a new class could inherit the note of one that had its place. */

void spark_code_start(JNIEnv *jni, const struct options *options)
{
    static int64_t hooked_since_ns;
    const int64_t since_ns = hooks_wanted_since_ns(spark_hooks_are_wanted);
    if (since_ns != hooked_since_ns) /* There is no tick while the agent is stopped. */
        class_notes_clear();
    hooked_since_ns = since_ns;
}

void spark_code_tick(void)
{
    if (!hooks_are_active(&spark_code_hooks))
        class_notes_clear();
}

static struct java_class scala_values = {scala_values_classes, NULL, .needs = NULL};
struct java_class spark_code_advice = {spark_code_classes, natives, .needs = &scala_values};

const struct hook_set spark_code_hooks = {"spark_codegen", spark_hooks_are_wanted,
                                          &spark_code_advice, hooks, JP_COUNT(hooks)};
