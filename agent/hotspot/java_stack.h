/* Java stacks that are read and kept outside signal handlers. */
#pragma once

#include "stacks/frame.h"

#include <jvmti.h>
#include <stdbool.h>

/*
 * Reads the innermost `limit` frames of `thread`, or of the calling thread if that is NULL.
 * Another thread is read through JVMTI. The stack is empty if memory ran out, and holds a marker if
 * the JVM gave no frames.
 */
struct stack java_stack_read(jthread thread, uint32_t limit);

/* The same for the calling thread, without its innermost `skipped` frames. */
struct stack java_stack_read_beyond(uint32_t skipped, uint32_t limit);
/* A hook's advice, and the native method that it calls. */
#define ADVICE_FRAMES 2

/* The same from frames that JVMTI has already given, `limit` + 1 at most. */
struct stack java_stack_from(const jvmtiFrameInfo *given, jint count, uint32_t limit);

/* Empty if memory ran out. */
struct stack java_stack_copy(struct stack stack);

/* Accepts an empty stack, and leaves one. */
void java_stack_free(struct stack *stack);

/* Whether the stacks that are held have outgrown `bytes`, so that no more should be kept. */
bool java_stacks_exceed(int64_t bytes);

/* Whether the calling thread's stack can be read without JVMTI and without system calls per frame.
 */
bool java_stack_is_cheap(void);
