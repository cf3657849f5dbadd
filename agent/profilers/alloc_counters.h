/* Allocated bytes by thread, from the JVM's own counters: all that JDK 8 can give. */
#pragma once

#include "profilers/recorder.h"

/* Counts from now on, into `recorder`. False if this JVM does not describe its counters. */
bool alloc_counters_start(JNIEnv *jni, struct recorder *recorder);

/* Moves what has been allocated so far to the recorder. Does nothing unless started. */
void alloc_counters_flush(void);

void alloc_counters_stop(void);
