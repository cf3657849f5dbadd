#include "profilers/methods/probe_class.h"

#include "bytecode/rewriter.h"
#include "jvm/binder.h"
#include "jvm/jvm.h"
#include "profilers/methods/probe_bytes.h"
#include "profilers/methods/tally.h"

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

/* False if the JVM bound the class to another copy of the agent. */
static bool bound_here;

/* The JVM finds these by name: RegisterNatives would print a warning on the application's stdout.
 */
JNIEXPORT jlong JNICALL Java_java_lang_JvmpulseProbe_layout(JNIEnv *jni, jclass probe, jint field);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseProbe_addSlowly(JNIEnv *jni, jclass probe, jint id,
                                                              jint lane, jlong nanos,
                                                              jboolean thrown);

jlong Java_java_lang_JvmpulseProbe_layout(JNIEnv *jni, jclass probe, jint field)
{
    const struct tally_layout tally = tally_layout();
    const jlong fields[] = {tally.directory, tally.stripes, tally.lanes, tally.bucket_steps};
    bound_here = true;
    return fields[field];
}

void Java_java_lang_JvmpulseProbe_addSlowly(JNIEnv *jni, jclass probe, jint id, jint lane,
                                            jlong nanos, jboolean thrown)
{
    tally_add((uint32_t)id, (uint32_t)lane, nanos, thrown);
}

/* The JVM does not search an agent for names until its first attach has returned. */
static bool bind_if_attached(JNIEnv *jni, jclass probe)
{
    static const JNINativeMethod methods[] = {
        {"layout", "(I)J", (void *)Java_java_lang_JvmpulseProbe_layout},
        {"addSlowly", "(IIJZ)V", (void *)Java_java_lang_JvmpulseProbe_addSlowly},
    };
    return !jvm_was_attached() || binder_register(jni, probe, methods, JP_COUNT(methods));
}

jclass probe_class_load(JNIEnv *jni, const char *name, const void *compiled, size_t size)
{
    const bool is_8 = jvm_version() == 8;
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    if (rename_constants(compiled, size, is_8 ? for_jdk_8 : for_later_jdks,
                         is_8 ? JP_COUNT(for_jdk_8) : JP_COUNT(for_later_jdks), &bytes) < 0)
        return NULL;
    return (*jni)->DefineClass(jni, name, NULL, (const jbyte *)bytes.data, (jsize)bytes.size);
}

static bool define(JNIEnv *jni)
{
    jclass probe = probe_class_load(jni, PROBE_CLASS, probe_bytes, sizeof(probe_bytes));
    /* Looking up a method initialises the class, which must happen before any probe runs. */
    const bool works = probe && bind_if_attached(jni, probe) &&
                       (*jni)->GetStaticMethodID(jni, probe, "enter", "()J") && bound_here;
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, probe);
    return works;
}

bool probe_class_define(JNIEnv *jni)
{
    static bool defined;
    if (!defined)
        defined = define(jni);
    return defined;
}
