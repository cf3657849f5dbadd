#include <jni.h>
#include <poll.h>

/* Returns only if a signal interrupts it. */
JNIEXPORT jint JNICALL Java_jvmpulse_harness_Sleepers_pollForever(JNIEnv *jni, jclass class)
{
    return poll(NULL, 0, -1);
}
