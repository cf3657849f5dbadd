#include "profilers/metrics/java_calls.h"

#include "jvm/jvm.h"
#include "jvmpulse/text.h"

#include <string.h>

jclass java_boot_class(JNIEnv *jni, const char *name)
{
    jclass (*find)(JNIEnv *, const char *) = jvm_symbol("JVM_FindClassFromBootLoader");
    jclass type = find ? find(jni, name) : NULL;
    return jvm_clear_exception(jni) ? NULL : type;
}

bool java_is_initialised(jclass type)
{
    jvmtiEnv *jvmti = jvm_env();
    jint status = 0;
    return type && (*jvmti)->GetClassStatus(jvmti, type, &status) == JVMTI_ERROR_NONE &&
           (status & JVMTI_CLASS_STATUS_INITIALIZED);
}

static jmethodID find_declared_getter(jclass type, const char *getter)
{
    jvmtiEnv *jvmti = jvm_env();
    jint count = 0;
    jmethodID *methods = NULL;
    if ((*jvmti)->GetClassMethods(jvmti, type, &count, &methods) != JVMTI_ERROR_NONE)
        return NULL;
    jmethodID found = NULL;
    for (jint i = 0; i < count && !found; i++) {
        char *name = NULL;
        char *signature = NULL;
        if ((*jvmti)->GetMethodName(jvmti, methods[i], &name, &signature, NULL) != JVMTI_ERROR_NONE)
            continue;
        if (strcmp(name, getter) == 0 && strncmp(signature, "()L", 3) == 0)
            found = methods[i];
        jvm_free(name);
        jvm_free(signature);
    }
    jvm_free(methods);
    return found;
}

/* JNI initialises a class when one of its methods is looked up, and every class has this one. */
static bool initialise(JNIEnv *jni, jclass type)
{
    (*jni)->GetMethodID(jni, type, "hashCode", "()I");
    return !jvm_clear_exception(jni);
}

jobject java_get_static(JNIEnv *jni, jclass type, const char *getter)
{
    jmethodID method = type && initialise(jni, type) ? find_declared_getter(type, getter) : NULL;
    jobject result = method ? (*jni)->CallStaticObjectMethod(jni, type, method) : NULL;
    return jvm_clear_exception(jni) ? NULL : result;
}

/* A NULL `signature` finds a getter that the receiver's class declares itself. */
static jmethodID find_getter(JNIEnv *jni, jobject receiver, const char *getter,
                             const char *signature)
{
    if (!receiver)
        return NULL;
    jclass type = (*jni)->GetObjectClass(jni, receiver);
    jmethodID method = signature ? (*jni)->GetMethodID(jni, type, getter, signature)
                                 : find_declared_getter(type, getter);
    jvm_clear_exception(jni);
    (*jni)->DeleteLocalRef(jni, type);
    return method;
}

jobject java_get_object(JNIEnv *jni, jobject receiver, const char *getter, const char *signature)
{
    jmethodID method = find_getter(jni, receiver, getter, signature);
    jobject result = method ? (*jni)->CallObjectMethod(jni, receiver, method) : NULL;
    return jvm_clear_exception(jni) ? NULL : result;
}

jobject java_get_declared(JNIEnv *jni, jobject receiver, const char *getter)
{
    return java_get_object(jni, receiver, getter, NULL);
}

int64_t java_get_long(JNIEnv *jni, jobject receiver, const char *getter)
{
    jmethodID method = find_getter(jni, receiver, getter, "()J");
    const int64_t result = method ? (*jni)->CallLongMethod(jni, receiver, method) : JAVA_NO_NUMBER;
    return jvm_clear_exception(jni) ? JAVA_NO_NUMBER : result;
}

int64_t java_get_int(JNIEnv *jni, jobject receiver, const char *getter)
{
    jmethodID method = find_getter(jni, receiver, getter, "()I");
    const int64_t result = method ? (*jni)->CallIntMethod(jni, receiver, method) : JAVA_NO_NUMBER;
    return jvm_clear_exception(jni) ? JAVA_NO_NUMBER : result;
}

json_t *java_get_string(JNIEnv *jni, jobject receiver, const char *getter)
{
    jstring string = java_get_object(jni, receiver, getter, "()Ljava/lang/String;");
    const char *bytes = string ? (*jni)->GetStringUTFChars(jni, string, NULL) : NULL;
    if (!bytes) {
        jvm_clear_exception(jni);
        return NULL;
    }
    json_t *text = jp_json_cstring(bytes);
    (*jni)->ReleaseStringUTFChars(jni, string, bytes);
    (*jni)->DeleteLocalRef(jni, string);
    return text;
}
