/* The native side of jvmpulse.harness.bench.BusyAndIdle. */
#include <jni.h>
#include <time.h>

JNIEXPORT jlong JNICALL Java_jvmpulse_harness_bench_BusyAndIdle_cpuNanos(JNIEnv *jni, jclass class,
                                                                         jboolean of_process)
{
    struct timespec now;
    clock_gettime(of_process ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}
