/*
 * When a virtual thread resumes, the JVM copies only its innermost frames back to the carrier's
 * stack. The others stay frozen in StackChunk objects on the heap, and the oldest frame on the
 * stack returns to a barrier that thaws them.
 */
#pragma once

#include "arch/stack_bounds.h"

#include <jni.h>

#define CONTINUATION_CLASS "jdk/internal/vm/Continuation"
#define CHUNK_CLASS "jdk/internal/vm/StackChunk"
/* A walk follows no more than so many. */
#define STACK_CHUNKS_MAX 1024

/* Offsets in the objects. They can be found only once the program has used a virtual thread. */
extern struct stack_chunk_layout {
    _Atomic bool ready;
    _Atomic bool wanted;
    uintptr_t tail; /* Of a Continuation. */
    uintptr_t parent, sp, size, frames;
    uintptr_t bottom, argsize; /* A release has one or the other. */
} stack_chunk_layout;

/* Finds the offsets if a walk has missed them. For any Java thread, outside a signal handler. */
void stack_chunks_prepare(void);

struct stack_chunk {
    uintptr_t object;
    uintptr_t sp; /* At `frames.high` or above if it is empty. */
    struct stack_bounds frames;
};

/* Signal-safe, once the layout is ready. `object` may be 0. */
bool stack_chunk_open(uintptr_t object, struct stack_chunk *chunk);

/* Signal-safe. The youngest chunk of the continuation with this ContinuationEntry. */
bool stack_chunk_of_entry(uintptr_t entry, struct stack_chunk *chunk);

/* Signal-safe. Moves to the next older chunk. */
bool stack_chunk_to_parent(struct stack_chunk *chunk);
