/* One look at every Java thread for the wall profile. For one thread at a time. */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * Charges `elapsed` nanoseconds to what each thread is doing. One that has slept for long is looked
 * at once in up to `longest_stretch` rounds, which is at least 1. A round deals with one thread in
 * `stride`, by turns, and charges it that many times as much.
 */
void wall_round(JNIEnv *jni, int64_t elapsed, uint32_t longest_stretch, uint32_t stride);

/* Moves the time that sleeping threads have gathered to the table. */
void wall_flush(void);

/* Flushes, and lets go of all stacks and timers. */
void wall_forget(void);
