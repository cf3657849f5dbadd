#include "integrations/flink/fields.h"

#include "jvm/jvm.h"

#include <classfile_constants.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static bool field_is(jclass class, jfieldID field, const char *name, const char *type_prefix)
{
    jvmtiEnv *env = jvm_env();
    char *its_name = NULL;
    char *type = NULL;
    jint modifiers = 0;
    const bool matches =
        !(*env)->GetFieldName(env, class, field, &its_name, &type, NULL) &&
        strcmp(its_name, name) == 0 && strncmp(type, type_prefix, strlen(type_prefix)) == 0 &&
        !(*env)->GetFieldModifiers(env, class, field, &modifiers) && !(modifiers & JVM_ACC_STATIC);
    jvm_free(its_name);
    jvm_free(type);
    return matches;
}

/* GetFieldID would need the exact type, and would throw where there is no such field. */
jfieldID flink_find_field(JNIEnv *jni, jobject object, const char *name, const char *type_prefix)
{
    jfieldID found = NULL;
    for (jclass class = object ? (*jni)->GetObjectClass(jni, object) : NULL; class;) {
        jint count = 0;
        jfieldID *fields = NULL;
        if ((*jvm_env())->GetClassFields(jvm_env(), class, &count, &fields))
            count = 0;
        for (jint i = 0; i < count && !found; i++)
            found = field_is(class, fields[i], name, type_prefix) ? fields[i] : NULL;
        jvm_free(fields);
        jclass parent = found ? NULL : (*jni)->GetSuperclass(jni, class);
        (*jni)->DeleteLocalRef(jni, class);
        class = parent;
    }
    return found;
}

jobject flink_read_field(JNIEnv *jni, jobject object, jfieldID field)
{
    return object && field ? (*jni)->GetObjectField(jni, object, field) : NULL;
}

jobject flink_object(JNIEnv *jni, jobject object, const char *name)
{
    return flink_read_field(jni, object, flink_find_field(jni, object, name, ANY_OBJECT));
}

jobjectArray flink_array(JNIEnv *jni, jobject object, const char *name)
{
    return flink_read_field(jni, object, flink_find_field(jni, object, name, ANY_OBJECT_ARRAY));
}

char *flink_copy_string(JNIEnv *jni, jstring string)
{
    const char *text = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    if (!text) {
        jvm_clear_exception(jni);
        return NULL;
    }
    char *copy = strdup(text);
    (*jni)->ReleaseStringUTFChars(jni, string, text);
    return copy;
}

char *flink_text(JNIEnv *jni, jobject object, const char *name)
{
    jfieldID field = flink_find_field(jni, object, name, "Ljava/lang/String;");
    return flink_copy_string(jni, flink_read_field(jni, object, field));
}

bool flink_id(JNIEnv *jni, jobject id, char text[FLINK_ID_SIZE])
{
    jfieldID lower = flink_find_field(jni, id, "lowerPart", "J");
    jfieldID upper = flink_find_field(jni, id, "upperPart", "J");
    if (!lower || !upper)
        return false;
    snprintf(text, FLINK_ID_SIZE, "%016" PRIx64 "%016" PRIx64,
             (uint64_t)(*jni)->GetLongField(jni, id, lower),
             (uint64_t)(*jni)->GetLongField(jni, id, upper));
    return true;
}
