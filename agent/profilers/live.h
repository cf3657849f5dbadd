/*
 * The live profile: follows sampled objects, and reports those that have outlived a collection.
 * alloc.c drives it.
 */
#pragma once

#include "sampling/profiler.h"
#include "sampling/samples.h"

/* Takes on the settings. Objects that are already followed stay so. */
bool live_start(const struct options *options, int64_t period);

/* The next drain is the last. */
void live_stop(void);

/* On the allocating thread, which it never makes wait for another. Copies the sample. */
void live_follow(JNIEnv *jni, jobject object, int64_t size, const struct sample *sample);

/*
 * On a thread that is about to throw an OutOfMemoryError. The next window with `heap_exhausted`
 * reports the objects that are on the heap now, whatever has become of them.
 */
void live_mark_full_heap(void);

/* Without `jni` it does not enter the JVM. */
void live_drain(JNIEnv *jni, const struct window *window, struct record_sink *sink);
