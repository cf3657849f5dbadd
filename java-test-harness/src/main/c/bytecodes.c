/* Lets the Bytecodes workload see the code that the JVM runs. */
#include <jvmti.h>

JNIEXPORT jbyteArray JNICALL Java_jvmpulse_harness_timed_Bytecodes_ofRun(JNIEnv *jni, jclass caller,
                                                                         jclass holder)
{
    JavaVM *vm;
    jvmtiEnv *jvmti;
    if ((*jni)->GetJavaVM(jni, &vm) || (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2))
        return NULL;
    const jvmtiCapabilities wanted = {.can_get_bytecodes = 1};
    jmethodID run = (*jni)->GetStaticMethodID(jni, holder, "run", "(I)I");
    jbyteArray copy = NULL;
    unsigned char *code;
    jint size;
    if (run && !(*jvmti)->AddCapabilities(jvmti, &wanted) &&
        !(*jvmti)->GetBytecodes(jvmti, run, &size, &code)) {
        copy = (*jni)->NewByteArray(jni, size);
        if (copy)
            (*jni)->SetByteArrayRegion(jni, copy, 0, size, (const jbyte *)code);
        (*jvmti)->Deallocate(jvmti, code);
    }
    (*jvmti)->DisposeEnvironment(jvmti);
    return copy;
}
