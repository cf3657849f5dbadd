/* The native side of jvmpulse.harness.Residents. */
#include <jni.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

JNIEXPORT jlong JNICALL Java_jvmpulse_harness_Residents_malloc(JNIEnv *jni, jclass class, jint size,
                                                               jboolean touch)
{
    void *block = malloc(size);
    return (jlong)(touch ? memset(block, 1, size) : block);
}

JNIEXPORT void JNICALL Java_jvmpulse_harness_Residents_free(JNIEnv *jni, jclass class, jlong block)
{
    free((void *)block);
}

JNIEXPORT void JNICALL Java_jvmpulse_harness_Residents_trim(JNIEnv *jni, jclass class)
{
    malloc_trim(0);
}

/* A page that is only read is the kernel's page of zeros, which is in nobody's RSS. */
JNIEXPORT void JNICALL Java_jvmpulse_harness_Residents_map(JNIEnv *jni, jclass class, jint written,
                                                           jint read)
{
    char *pages = mmap(NULL, (size_t)written + read, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, (size_t)written + read, MADV_NOHUGEPAGE);
    memset(pages, 1, written);
    for (jint at = 0; at < read; at += 4096)
        (void)*(volatile char *)(pages + written + at);
}

/* Of every four pages, it writes the first and the last. */
JNIEXPORT void JNICALL Java_jvmpulse_harness_Residents_mapWithHoles(JNIEnv *jni, jclass class,
                                                                    jint written)
{
    const size_t size = 2 * (size_t)written;
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, size, MADV_NOHUGEPAGE);
    for (char *page = pages; page < pages + size; page += 4096)
        if (((size_t)page / 4096 + 1) % 4 < 2)
            *page = 1;
    printf("holes=%zu\n", (size_t)pages);
    fflush(stdout);
}

JNIEXPORT void JNICALL Java_jvmpulse_harness_Residents_useStack(JNIEnv *jni, jclass class,
                                                                jint size)
{
    volatile char room[size];
    for (jint at = size - 1; at >= 0; at -= 1024)
        room[at] = 1;
    (void)room;
}
