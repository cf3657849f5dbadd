/* Walks the stack of a thread that a signal has interrupted. */
#pragma once

#include "jvm/threads.h"
#include "stacks/frame.h"

#include <ucontext.h>

/* In Agent_OnLoad or at attach. Only the first call counts. */
void walker_load(bool exact_positions);

/* Once the JVM runs. Says in the status what this JVM cannot give. */
void walker_start(JNIEnv *jni);

/* The JVM is ending and announces no more thread ends, so nothing of it may be read any longer. */
void walker_abandon(void);

/*
 * Signal-safe. Appends the calling thread's frames to `stack` until it has `capacity`. What cannot
 * be walked becomes a marker, so there is always at least one.
 */
void walker_walk(struct thread *thread, const ucontext_t *context, struct stack *stack,
                 uint32_t capacity);
