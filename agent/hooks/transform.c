#include "hooks/transform.h"

#include "jvm/vm_structs.h"
#include "support/status.h"

#include <pthread.h>
#include <stdatomic.h>

static jvmtiEnv *env;
static transformer *_Atomic transformers[TRANSFORMERS];

static void JNICALL on_class_file(jvmtiEnv *jvmti, JNIEnv *jni, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint size,
                                  const unsigned char *bytes, jint *new_size,
                                  unsigned char **new_bytes)
{
    const struct class_source source = {jni, loader, name, redefined != NULL};
    JP_AUTO_BUFFER struct jp_buffer latest = {0};
    struct cursor class = {bytes, (size_t)size, false};
    for (int id = 0; id < TRANSFORMERS; id++) {
        transformer *function = transformers[id];
        JP_AUTO_BUFFER struct jp_buffer out = {0};
        if (function && function(&source, class, &out)) {
            const struct jp_buffer earlier = latest;
            latest = out;
            out = earlier;
            class = (struct cursor){(const uint8_t *)latest.data, latest.size, false};
        }
    }
    if (!latest.size)
        return;
    if ((*jvmti)->Allocate(jvmti, (jlong)latest.size, new_bytes) != JVMTI_ERROR_NONE) {
        status_warn("%s stays unchanged: memory ran out", name ? name : "a class");
        return;
    }
    memcpy(*new_bytes, latest.data, latest.size);
    *new_size = (jint)latest.size;
}

bool transform_acquire(enum transformer_id id, transformer *function)
{
    transformers[id] = function;
    if (!env)
        env = jvm_listen_shared(&(jvmtiCapabilities){.can_retransform_classes = 1},
                                &(jvmtiEventCallbacks){.ClassFileLoadHook = on_class_file});
    return env != NULL;
}

/*
 * Under -Xshare:dump, JDK 11 would archive our code, and no JVM could start from that archive
 * without the agent. In a training run, JDK 25 crashes at exit if a core class was retransformed.
 */
const char *transform_obstacle(void)
{
    bool is_default;
    const char *const *training =
        jvm_version() >= 25 ? vm_flag("AOTConfiguration", &is_default) : NULL;
    if ((training && *training) || (jvm_version() < 17 && jvm_flag_is_on("DumpSharedSpaces")))
        return "this JVM is making an AOT cache or a CDS archive, which must hold no probes";
    return NULL;
}

static void add_holds(int added)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static int holds;
    pthread_mutex_lock(&mutex);
    if (!holds || !(holds + added))
        jvm_enable(env, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, !holds);
    holds += added;
    pthread_mutex_unlock(&mutex);
}

void transform_hold(void)
{
    add_holds(1);
}

void transform_release(void)
{
    add_holds(-1);
}

void transform_class(jclass class, transform_refusal *refused)
{
    transform_hold();
    const jvmtiError error = (*env)->RetransformClasses(env, 1, &class);
    transform_release();
    char *signature = NULL;
    if (error && (*env)->GetClassSignature(env, class, &signature, NULL) == JVMTI_ERROR_NONE)
        refused(class_name_in(signature), (int)error);
    jvm_free(signature);
}

jint loaded_classes(JNIEnv *jni, jclass **classes)
{
    jint count = 0;
    *classes = NULL;
    if ((*jvm_env())->GetLoadedClasses(jvm_env(), &count, classes) != JVMTI_ERROR_NONE)
        return 0;
    /* Only for -Xcheck:jni, which would warn of so many references. */
    (*jni)->EnsureLocalCapacity(jni, count);
    jvm_clear_exception(jni);
    return count;
}

void transform_loaded_classes(JNIEnv *jni,
                              bool (*is_affected)(JNIEnv *jni, jclass class, void *context),
                              void *context, transform_refusal *refused)
{
    jclass *classes = NULL;
    const jint count = loaded_classes(jni, &classes);
    jint affected = 0;
    for (jint i = 0; i < count; i++) {
        if (is_affected(jni, classes[i], context))
            classes[affected++] = classes[i];
        else
            (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    /* Together they take one pause, but one class's failure fails them all. */
    bool failed = false;
    if (affected) {
        transform_hold();
        failed = (*env)->RetransformClasses(env, affected, classes) != JVMTI_ERROR_NONE;
        transform_release();
    }
    for (jint i = 0; i < affected; i++) {
        if (failed)
            transform_class(classes[i], refused);
        (*jni)->DeleteLocalRef(jni, classes[i]);
    }
    jvm_free(classes);
}
