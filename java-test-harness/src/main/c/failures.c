#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/resource.h>

#define NATIVE(type, name) JNIEXPORT type JNICALL Java_jvmpulse_harness_Failures_##name

static int *volatile nowhere;

JNIEXPORT __attribute__((noinline)) void *failures_write_nowhere(void *unused)
{
    *nowhere = 1;
    return NULL;
}

NATIVE(void, fault)(JNIEnv *jni, jclass class)
{
    nowhere = failures_write_nowhere(NULL);
}

NATIVE(void, faultOnNativeThread)(JNIEnv *jni, jclass class)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, failures_write_nowhere, NULL) == 0)
        pthread_join(thread, NULL);
}

NATIVE(void, abort)(JNIEnv *jni, jclass class)
{
    abort();
}

/* Too large for the thread's cache, so glibc finds the mistake while it holds the arena's lock. */
NATIVE(void, freeTwice)(JNIEnv *jni, jclass class)
{
    static void *volatile blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = malloc(100000);
    for (int i = 0; i < 2; i++)
        free(blocks[1]);
}

/* With no new addresses to be had, the JVM runs out of memory for its own structures. */
NATIVE(void, exhaustMalloc)(JNIEnv *jni, jclass class)
{
    void *(*create_monitor)(void) = dlsym(RTLD_DEFAULT, "JVM_RawMonitorCreate");
    if (create_monitor && setrlimit(RLIMIT_AS, &(struct rlimit){0, 0}) == 0)
        while (create_monitor())
            continue;
}
