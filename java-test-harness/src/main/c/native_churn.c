/* NativeChurn: keeps threads inside the allocator's and the dynamic linker's locks. */
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>

struct churn {
    JavaVM *vm;
    const char *library;
    unsigned seed;
    long long end_millis;
    atomic_bool failed;
};

static long long now_millis(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

/* Also called in a copy of this library that was just loaded, whose thread-local storage is new. */
JNIEXPORT void churn_allocator(unsigned *seed, int count)
{
    static __thread void *volatile blocks[64];
    for (int i = 0; i < count; i++)
        blocks[i] = malloc(rand_r(seed) % (i % 16 ? 4000 : 300000));
    for (int i = 0; i < count; i++)
        free(blocks[i]);
}

static void churn_once(struct churn *churn, unsigned *seed)
{
    void *library = dlopen(churn->library, RTLD_LAZY);
    void (*call)(unsigned *, int) = library ? dlsym(library, "churn_allocator") : NULL;
    if (call)
        call(seed, 1);
    if (!call || dlclose(library) != 0)
        churn->failed = true;
    churn_allocator(seed, 64);
}

static void *churn_plainly(void *argument)
{
    struct churn *churn = argument;
    unsigned seed = churn->seed;
    while (now_millis() < churn->end_millis)
        churn_once(churn, &seed);
    return NULL;
}

static void *churn_in_and_out_of_jvm(void *argument)
{
    struct churn *churn = argument;
    unsigned seed = ~churn->seed;
    while (now_millis() < churn->end_millis) {
        void *jni;
        if ((*churn->vm)->AttachCurrentThread(churn->vm, &jni, NULL) != JNI_OK)
            churn->failed = true;
        churn_once(churn, &seed);
        (*churn->vm)->DetachCurrentThread(churn->vm);
        churn_once(churn, &seed);
    }
    return NULL;
}

JNIEXPORT jboolean JNICALL Java_jvmpulse_harness_hostile_NativeChurn_churn(JNIEnv *jni,
                                                                           jclass class,
                                                                           jstring library,
                                                                           jint seed, jint millis)
{
    struct churn churn = {.library = (*jni)->GetStringUTFChars(jni, library, NULL),
                          .seed = seed,
                          .end_millis = now_millis() + millis};
    (*jni)->GetJavaVM(jni, &churn.vm);
    pthread_t plain;
    pthread_t joining;
    if (pthread_create(&plain, NULL, churn_plainly, &churn) ||
        pthread_create(&joining, NULL, churn_in_and_out_of_jvm, &churn))
        abort();
    churn_plainly(&churn);
    pthread_join(plain, NULL);
    pthread_join(joining, NULL);
    (*jni)->ReleaseStringUTFChars(jni, library, churn.library);
    return !churn.failed;
}
