/* Allocated bytes by thread, from the JVM's own counters: all that JDK 8 can give. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* False if this JVM does not describe its counters. The next two need it. */
bool alloc_counters_locate(JNIEnv *jni);
/* All that the JNIEnv's thread has allocated, or 0 if it kept changing its TLAB meanwhile. */
int64_t alloc_counters_read(JNIEnv *jni);
/* Its Thread::_allocated_bytes, which leaves out the current TLAB. */
int64_t *alloc_counters_retired_field(JNIEnv *jni);

/* Counts from now on. False if this JVM does not describe its counters. */
bool alloc_counters_start(JNIEnv *jni);

/* Records what has been allocated so far. Does nothing unless started. */
void alloc_counters_flush(void);

void alloc_counters_stop(void);
