#include "integrations/spark_env.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"

#include <classfile_constants.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define LOCAL_REFERENCES 32

/* The class of Scala's `object SparkEnv`, once it is loaded. */
static _Atomic(jweak) companion;

static bool has_signature(jclass class, const char *wanted)
{
    char *signature = NULL;
    (*jvm_env())->GetClassSignature(jvm_env(), class, &signature, NULL);
    const bool same = signature && strcmp(signature, wanted) == 0;
    jvm_free(signature);
    return same;
}

static void JNICALL on_class_prepare(jvmtiEnv *env, JNIEnv *jni, jthread thread, jclass class)
{
    if (companion || !has_signature(class, "Lorg/apache/spark/SparkEnv$;"))
        return;
    jweak found = (*jni)->NewWeakGlobalRef(jni, class);
    jweak none = NULL;
    if (!atomic_compare_exchange_strong(&companion, &none, found))
        (*jni)->DeleteWeakGlobalRef(jni, found);
}

static jvmtiEnv *watch_classes(JNIEnv *jni)
{
    jvmtiEnv *env = jvm_listen(NULL, &(jvmtiEventCallbacks){.ClassPrepare = on_class_prepare});
    jint count = 0;
    jclass *classes = NULL;
    if (!jvm_enable(env, JVMTI_EVENT_CLASS_PREPARE, true) ||
        (*env)->GetLoadedClasses(env, &count, &classes))
        return env;
    for (jint i = 0; i < count; i++) {
        on_class_prepare(env, jni, NULL, classes[i]);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvm_free(classes);
    return env;
}

/* NULL until Spark itself has initialised it. */
static jclass find_companion(JNIEnv *jni)
{
    static bool started;
    static jvmtiEnv *watching;
    if (!started)
        watching = watch_classes(jni);
    started = true;
    jclass class = companion ? (*jni)->NewLocalRef(jni, companion) : NULL;
    if (!class)
        return NULL;
    jvm_enable(watching, JVMTI_EVENT_CLASS_PREPARE, false);
    watching = NULL;
    jint status = 0;
    (*jvm_env())->GetClassStatus(jvm_env(), class, &status);
    return status & JVMTI_CLASS_STATUS_INITIALIZED ? class : NULL;
}

/* Scala may put the class's name and `$$` before that of a private field. */
static bool is_reference_named(jclass class, jfieldID field, const char *wanted)
{
    char *name = NULL;
    char *type = NULL;
    if ((*jvm_env())->GetFieldName(jvm_env(), class, field, &name, &type, NULL))
        return false;
    const char *expanded = strstr(name, "$$");
    const bool same = *type == 'L' && strcmp(expanded ? expanded + 2 : name, wanted) == 0;
    jvm_free(name);
    jvm_free(type);
    return same;
}

/* Static or not, which differs between Scala's versions. Unlike GetFieldID it never throws. */
static jobject read_field(JNIEnv *jni, jclass class, jobject object, const char *name)
{
    jint count = 0;
    jfieldID *fields = NULL;
    if ((*jvm_env())->GetClassFields(jvm_env(), class, &count, &fields))
        return NULL;
    jobject value = NULL;
    for (jint i = 0; i < count && !value; i++) {
        jint modifiers = 0;
        if (!is_reference_named(class, fields[i], name) ||
            (*jvm_env())->GetFieldModifiers(jvm_env(), class, fields[i], &modifiers))
            continue;
        if (modifiers & JVM_ACC_STATIC)
            value = (*jni)->GetStaticObjectField(jni, class, fields[i]);
        else if (object)
            value = (*jni)->GetObjectField(jni, object, fields[i]);
    }
    jvm_free(fields);
    return value;
}

/* Accepts NULL. */
static jobject follow(JNIEnv *jni, jobject object, const char *name)
{
    jobject value = NULL;
    jclass class = object ? (*jni)->GetObjectClass(jni, object) : NULL;
    for (; class && !value; class = (*jni)->GetSuperclass(jni, class))
        value = read_field(jni, class, object, name);
    return value;
}

struct setting {
    const char *name;
    jstring key; /* Kept, so that a look allocates nothing on a heap that may be full. */
};

/* The map is the JDK's and its keys are strings, so the call takes no lock and runs only that. */
static void read_setting(JNIEnv *jni, jobject map, struct setting *setting, cluster_text out)
{
    jclass class = (*jni)->GetObjectClass(jni, map);
    if (!has_signature(class, "Ljava/util/concurrent/ConcurrentHashMap;"))
        return;
    jstring key = setting->key ? NULL : (*jni)->NewStringUTF(jni, setting->name);
    if (key)
        setting->key = (*jni)->NewGlobalRef(jni, key);
    if (jvm_clear_exception(jni) || !setting->key)
        return;
    jmethodID get =
        (*jni)->GetMethodID(jni, class, "get", "(Ljava/lang/Object;)Ljava/lang/Object;");
    jobject value = get ? (*jni)->CallObjectMethod(jni, map, get, setting->key) : NULL;
    if (jvm_clear_exception(jni) || !value ||
        !has_signature((*jni)->GetObjectClass(jni, value), "Ljava/lang/String;"))
        return;
    const char *text = (*jni)->GetStringUTFChars(jni, value, NULL);
    if (jvm_clear_exception(jni) || !text)
        return;
    snprintf(out, CLUSTER_TEXT_SIZE, "%s", text);
    (*jni)->ReleaseStringUTFChars(jni, value, text);
}

bool spark_env_read(JNIEnv *jni, cluster_text app_id, cluster_text app_name)
{
    static struct setting id = {.name = "spark.app.id"};
    static struct setting name = {.name = "spark.app.name"};
    *app_id = *app_name = '\0';
    if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) != JNI_OK) {
        jvm_clear_exception(jni);
        return false;
    }
    jclass class = find_companion(jni);
    jobject env = class ? follow(jni, read_field(jni, class, NULL, "MODULE$"), "env") : NULL;
    jobject settings = follow(jni, follow(jni, env, "conf"), "settings");
    if (settings) {
        read_setting(jni, settings, &id, app_id);
        read_setting(jni, settings, &name, app_name);
    }
    (*jni)->PopLocalFrame(jni, NULL);
    return *app_id;
}
