#include <jni.h>
#include <stdio.h>

JNIEXPORT jbyteArray JNICALL Java_jvmpulse_harness_InLocale_formatHalf(JNIEnv *jni, jclass class)
{
    char text[16];
    const int size = snprintf(text, sizeof(text), "%.1f", 0.5);
    jbyteArray bytes = (*jni)->NewByteArray(jni, size);
    if (bytes)
        (*jni)->SetByteArrayRegion(jni, bytes, 0, size, (const jbyte *)text);
    return bytes;
}
