/*
 * HotSpot warns unless the caller's caller is a class of the boot loader. So the call is made two
 * frames deep in such a class, whose only method is a native one that calls itself.
 */
#include "jvm/binder.h"

#include "jvm/jvm.h"

#define BINDER_CLASS "jvmpulse/Binder"

/* final class jvmpulse.Binder { private static native void bind(int framesToAdd); } */
static const char class_file[] = "\xCA\xFE\xBA\xBE\0\0\0\x34" /* Java 8 */
                                 "\0\7"                       /* Constants 1 to 6 */
                                 "\1\0\17" BINDER_CLASS       /* 1 */
                                 "\7\0\1"                     /* 2 */
                                 "\1\0\20java/lang/Object"    /* 3 */
                                 "\7\0\3"                     /* 4 */
                                 "\1\0\4bind"                 /* 5 */
                                 "\1\0\4(I)V"                 /* 6 */
                                 "\0\x30\0\2\0\4"             /* Access, class, superclass */
                                 "\0\0\0\0"                   /* No interfaces or fields */
                                 "\0\1\1\x0A\0\5\0\6\0\0"     /* The method */
                                 "\0\0";                      /* No attributes */

static jclass binder;
static jmethodID bind_method;

static struct {
    jclass class;
    const JNINativeMethod *methods;
    jint count;
    bool done;
} job;

static void JNICALL bind_beneath(JNIEnv *jni, jclass self, jint frames_to_add)
{
    if (frames_to_add > 0)
        (*jni)->CallStaticVoidMethod(jni, self, bind_method, frames_to_add - 1);
    else
        job.done = (*jni)->RegisterNatives(jni, job.class, job.methods, job.count) == JNI_OK;
    jvm_clear_exception(jni);
}

static bool define_binder(JNIEnv *jni)
{
    const JNINativeMethod method = {"bind", "(I)V", (void *)bind_beneath};
    jclass class = (*jni)->DefineClass(jni, BINDER_CLASS, NULL, (const jbyte *)class_file,
                                       sizeof(class_file) - 1);
    if (class && (*jni)->RegisterNatives(jni, class, &method, 1) == JNI_OK)
        bind_method = (*jni)->GetStaticMethodID(jni, class, method.name, method.signature);
    if (!jvm_clear_exception(jni) && bind_method)
        binder = (*jni)->NewGlobalRef(jni, class);
    (*jni)->DeleteLocalRef(jni, class);
    return binder != NULL;
}

bool binder_register(JNIEnv *jni, jclass class, const JNINativeMethod *methods, jint count)
{
    if (!binder && !define_binder(jni))
        return false;
    job.class = (*jni)->NewGlobalRef(jni, class);
    job.methods = methods;
    job.count = count;
    job.done = false;
    if (job.class)
        (*jni)->CallStaticVoidMethod(jni, binder, bind_method, 1);
    jvm_clear_exception(jni);
    (*jni)->DeleteGlobalRef(jni, job.class);
    return job.done;
}
