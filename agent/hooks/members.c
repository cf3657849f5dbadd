#include "hooks/members.h"

#include "bytecode/rewriter.h"
#include "hooks/member_classes.h"
#include "jvm/jvm.h"
#include "support/status.h"

static void (*on_missing)(const char *set, const char *problem);

void members_on_missing(void (*listener)(const char *set, const char *problem))
{
    on_missing = listener;
}

/* These two see what the class itself declares. Unlike JNI's, they need no descriptor. */

static void *declared_field(jclass class, const char *wanted)
{
    jvmtiEnv *env = jvm_env();
    jint count = 0;
    jfieldID *fields = NULL;
    jfieldID found = NULL;
    (*env)->GetClassFields(env, class, &count, &fields);
    for (jint i = 0; !found && i < count; i++) {
        char *name = NULL;
        jint access = ACCESS_STATIC;
        (*env)->GetFieldName(env, class, fields[i], &name, NULL, NULL);
        if (name && strcmp(name, wanted) == 0)
            (*env)->GetFieldModifiers(env, class, fields[i], &access);
        found = access & ACCESS_STATIC ? NULL : fields[i];
        jvm_free(name);
    }
    jvm_free(fields);
    return found;
}

static void *declared_getter(jclass class, const char *wanted)
{
    jvmtiEnv *env = jvm_env();
    jint count = 0;
    jmethodID *methods = NULL;
    jmethodID found = NULL;
    (*env)->GetClassMethods(env, class, &count, &methods);
    for (jint i = 0; !found && i < count; i++) {
        char *name = NULL;
        char *descriptor = NULL;
        jint access = ACCESS_STATIC;
        if (!(*env)->GetMethodName(env, methods[i], &name, &descriptor, NULL) &&
            strcmp(name, wanted) == 0 && descriptor[1] == ')' && strchr("L[", descriptor[2]))
            (*env)->GetMethodModifiers(env, methods[i], &access);
        found = access & ACCESS_STATIC ? NULL : methods[i];
        jvm_free(name);
        jvm_free(descriptor);
    }
    jvm_free(methods);
    return found;
}

/* Moves `class` up to the one that declares what is found. */
static void *find(JNIEnv *jni, jclass *class, jstring name,
                  void *(*declared)(jclass class, const char *wanted))
{
    const char *wanted = (*jni)->GetStringUTFChars(jni, name, NULL);
    if (!wanted)
        return NULL;
    void *found = NULL;
    while (*class && !(found = declared(*class, wanted))) {
        jclass subclass = *class;
        *class = (*jni)->GetSuperclass(jni, subclass);
        (*jni)->DeleteLocalRef(jni, subclass);
    }
    (*jni)->ReleaseStringUTFChars(jni, name, wanted);
    return found;
}

JNIEXPORT jobject JNICALL Java_java_lang_JvmpulseMember_findField(JNIEnv *jni, jclass self,
                                                                  jobject owner, jstring name);
JNIEXPORT jlong JNICALL Java_java_lang_JvmpulseMember_findGetter(JNIEnv *jni, jclass self,
                                                                 jobject owner, jstring name);
JNIEXPORT jobject JNICALL Java_java_lang_JvmpulseMember_invoke(JNIEnv *jni, jclass self,
                                                               jobject owner, jlong getter);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseMember_turnOff(JNIEnv *jni, jclass self, jstring set,
                                                             jstring problem);
JNIEXPORT void JNICALL Java_java_lang_JvmpulseMember_failed(JNIEnv *jni, jclass self,
                                                            jthrowable thrown);

jobject Java_java_lang_JvmpulseMember_findField(JNIEnv *jni, jclass self, jobject owner,
                                                jstring name)
{
    jclass class = (*jni)->GetObjectClass(jni, owner);
    jfieldID field = find(jni, &class, name, declared_field);
    return field ? (*jni)->ToReflectedField(jni, class, field, JNI_FALSE) : NULL;
}

jlong Java_java_lang_JvmpulseMember_findGetter(JNIEnv *jni, jclass self, jobject owner,
                                               jstring name)
{
    jclass class = (*jni)->GetObjectClass(jni, owner);
    return (intptr_t)find(jni, &class, name, declared_getter);
}

jobject Java_java_lang_JvmpulseMember_invoke(JNIEnv *jni, jclass self, jobject owner, jlong getter)
{
    return (*jni)->CallObjectMethodA(jni, owner, (jmethodID)(intptr_t)getter, NULL);
}

void Java_java_lang_JvmpulseMember_turnOff(JNIEnv *jni, jclass self, jstring set, jstring problem)
{
    const char *name = (*jni)->GetStringUTFChars(jni, set, NULL);
    const char *text = name ? (*jni)->GetStringUTFChars(jni, problem, NULL) : NULL;
    if (text) {
        on_missing(name, text);
        (*jni)->ReleaseStringUTFChars(jni, problem, text);
    }
    if (name)
        (*jni)->ReleaseStringUTFChars(jni, set, name);
}

void Java_java_lang_JvmpulseMember_failed(JNIEnv *jni, jclass self, jthrowable thrown)
{
    status_dropped("adviceErrors", thrown != NULL);
}

static const JNINativeMethod natives[] = {
    {"findField", "(Ljava/lang/Object;Ljava/lang/String;)Ljava/lang/reflect/Field;",
     (void *)Java_java_lang_JvmpulseMember_findField},
    {"findGetter", "(Ljava/lang/Object;Ljava/lang/String;)J",
     (void *)Java_java_lang_JvmpulseMember_findGetter},
    {"invoke", "(Ljava/lang/Object;J)Ljava/lang/Object;",
     (void *)Java_java_lang_JvmpulseMember_invoke},
    {"turnOff", "(Ljava/lang/String;Ljava/lang/String;)V",
     (void *)Java_java_lang_JvmpulseMember_turnOff},
    {"failed", "(Ljava/lang/Throwable;)V", (void *)Java_java_lang_JvmpulseMember_failed},
    {0},
};

struct java_class member_class = {.files = member_classes, .natives = natives};
