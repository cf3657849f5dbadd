/* The natives of hostile.Jvmti. Each returns a JVMTI error code. */
#include <jvmti.h>
#include <string.h>

static jvmtiEnv *jvmti;
/* Set while this thread retransforms a class. */
static __thread const jvmtiClassDefinition *replacement;

static void JNICALL on_class_file(jvmtiEnv *env, JNIEnv *jni, jclass redefined, jobject loader,
                                  const char *name, jobject domain, jint size,
                                  const unsigned char *bytes, jint *new_size,
                                  unsigned char **new_bytes)
{
    if (!redefined || !replacement ||
        (*env)->Allocate(env, replacement->class_byte_count, new_bytes) != JVMTI_ERROR_NONE)
        return;
    memcpy(*new_bytes, replacement->class_bytes, replacement->class_byte_count);
    *new_size = replacement->class_byte_count;
}

JNIEXPORT jint JNICALL Java_jvmpulse_harness_hostile_Jvmti_open(JNIEnv *jni, jclass class)
{
    JavaVM *vm;
    (*jni)->GetJavaVM(jni, &vm);
    if ((*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2) != JNI_OK)
        return JVMTI_ERROR_NOT_AVAILABLE;
    const jvmtiCapabilities wanted = {.can_redefine_classes = 1, .can_retransform_classes = 1};
    const jvmtiEventCallbacks callbacks = {.ClassFileLoadHook = on_class_file};
    const jvmtiError error = (*jvmti)->AddCapabilities(jvmti, &wanted);
    return error ? error : (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
}

JNIEXPORT jint JNICALL Java_jvmpulse_harness_hostile_Jvmti_forceGarbageCollection(JNIEnv *jni,
                                                                                  jclass class)
{
    return (*jvmti)->ForceGarbageCollection(jvmti);
}

static jvmtiError retransform_to(const jvmtiClassDefinition *definition)
{
    jvmtiError error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE,
                                                          JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, NULL);
    replacement = definition;
    if (!error)
        error = (*jvmti)->RetransformClasses(jvmti, 1, &definition->klass);
    replacement = NULL;
    return error;
}

JNIEXPORT jint JNICALL Java_jvmpulse_harness_hostile_Jvmti_replaceClass(JNIEnv *jni, jclass class,
                                                                        jclass type,
                                                                        jbyteArray class_file,
                                                                        jboolean retransform)
{
    jbyte *bytes = (*jni)->GetByteArrayElements(jni, class_file, NULL);
    const jvmtiClassDefinition definition = {type, (*jni)->GetArrayLength(jni, class_file),
                                             (unsigned char *)bytes};
    const jvmtiError error = retransform ? retransform_to(&definition)
                                         : (*jvmti)->RedefineClasses(jvmti, 1, &definition);
    (*jni)->ReleaseByteArrayElements(jni, class_file, bytes, JNI_ABORT);
    return error;
}
