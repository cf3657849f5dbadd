/* Decides which objects are sampled, on JDK 11 and later, in place of HotSpot's own heap sampler.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Call it while SampledObjectAlloc is off, and for the first time before it has ever been on.
 * False if this JVM's sampler is not where it is expected; then HotSpot's own choices stand.
 */
bool alloc_gaps_start(JNIEnv *jni);

/* The mean gap, in bytes, that JVMTI has been given. */
void alloc_gaps_set_interval(int64_t bytes);

/*
 * For each SampledObjectAlloc event. Returns the bytes that the object stands for, or 0 if it is no
 * sample. The thread's next gap is drawn with `thinning` times the interval as its mean.
 */
uint64_t alloc_gaps_weigh(JNIEnv *jni, int64_t size, int64_t thinning);
