/* One look at every Java thread for the wall profile. For one thread at a time. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* Charges `elapsed` nanoseconds to what each thread is doing. */
void wall_round(JNIEnv *jni, int64_t elapsed);

/* Moves the time that sleeping threads have gathered to the table. */
void wall_flush(void);

/* Flushes, and lets go of all stacks and timers. */
void wall_forget(void);

/* A thread that has slept for long is looked at once in up to so many rounds; at least 1. */
void wall_limit_stretches(uint32_t rounds);
