#include "hooks/java_classes.h"

#include "bytecode/rewriter.h"
#include "jvm/jvm.h"
#include "jvm/natives.h"
#include "jvmpulse/util.h"

#include <pthread.h>

static const struct renaming for_jdk_8[] = {
    {"java/lang/JvmpulseMemory", "sun/misc/Unsafe"},
    {"Ljava/lang/JvmpulseMemory;", "Lsun/misc/Unsafe;"},
    {"()Ljava/lang/JvmpulseMemory;", "()Lsun/misc/Unsafe;"},
    {"compareAndSetLong", "compareAndSwapLong"},
    {"putLongRelease", "putOrderedLong"},
};

/* The last row is for JDK 12 and later. */
static const struct renaming for_later_jdks[] = {
    {"java/lang/JvmpulseMemory", "jdk/internal/misc/Unsafe"},
    {"Ljava/lang/JvmpulseMemory;", "Ljdk/internal/misc/Unsafe;"},
    {"()Ljava/lang/JvmpulseMemory;", "()Ljdk/internal/misc/Unsafe;"},
    {"getObject", "getReference"},
};

/* Returns a local reference; or NULL, perhaps with an exception pending. */
static jclass define_file(JNIEnv *jni, const struct class_file *file)
{
    const bool is_8 = jvm_version() == 8;
    const size_t count =
        is_8 ? JP_COUNT(for_jdk_8) : JP_COUNT(for_later_jdks) - (jvm_version() < 12);
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    if (rename_constants(file->bytes, file->size, is_8 ? for_jdk_8 : for_later_jdks, count, &bytes))
        return NULL;
    return (*jni)->DefineClass(jni, file->name, NULL, (const jbyte *)bytes.data, (jsize)bytes.size);
}

/*
 * The JVM finds the native methods by name, since RegisterNatives would print a warning on the
 * application's stdout. But it does not search an agent until its first attach has returned.
 */
static bool bind_natives(JNIEnv *jni, jclass class, const JNINativeMethod *natives)
{
    jint count = 0;
    while (natives && natives[count].name)
        count++;
    return !count || !jvm_was_attached() || natives_register(jni, class, natives, count);
}

static jclass define_files(JNIEnv *jni, const struct java_class *class)
{
    jclass outer = define_file(jni, class->files);
    bool works = outer != NULL;
    for (const struct class_file *file = class->files + 1; works && file->name; file++) {
        jclass nested = define_file(jni, file);
        works = nested != NULL;
        (*jni)->DeleteLocalRef(jni, nested);
    }
    /* Looking up a method initialises the class, which must happen before the application can. */
    works = works && bind_natives(jni, outer, class->natives) &&
            (*jni)->GetMethodID(jni, outer, "hashCode", "()I");
    jvm_clear_exception(jni);
    jclass global = works ? (*jni)->NewGlobalRef(jni, outer) : NULL;
    (*jni)->DeleteLocalRef(jni, outer);
    return global;
}

/* The first in the chain of needs that has not been defined. */
static struct java_class *next_to_define(struct java_class *class)
{
    while (class->needs && !class->needs->defined)
        class = class->needs;
    return class;
}

bool java_class_define(JNIEnv *jni, struct java_class *class)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (struct java_class *next; !(next = next_to_define(class))->was_tried;) {
        next->was_tried = true;
        next->defined = define_files(jni, next);
    }
    pthread_mutex_unlock(&mutex);
    return class->defined != NULL;
}
