/* A stack as it is captured: raw identifiers, which get their names when the window is drained. */
#pragma once

#include <stdint.h>

#define STACK_MAX_DEPTH 16384

enum frame_type {
    FRAME_JAVA,      /* id: a method key; bci: bytecode index, or negative if there is none */
    FRAME_METHOD_ID, /* The same with a jmethodID or 0, where the JVM does not describe methods */
    FRAME_NATIVE,    /* id and bci: as native_frame() sets them */
    FRAME_KERNEL,    /* id: the address */
    FRAME_STUB,      /* id: an address in a routine that the JVM has generated */
    FRAME_MARKER,    /* id: a string literal such as "[truncated]" */
    FRAME_TYPES,
};

/* Has the layout of AsyncGetCallTrace's frames, with `type` in their padding. */
struct frame {
    int32_t bci;
    uint32_t type;
    uintptr_t id;
};

/* Innermost frame first. */
struct stack {
    struct frame *frames;
    uint32_t depth;
};

static inline struct frame frame_marker(const char *literal)
{
    return (struct frame){.type = FRAME_MARKER, .id = (uintptr_t)literal};
}

/* The stack's buffer must have room for one frame before its first. */
static inline struct stack stack_with_leaf(struct stack stack, const char *marker)
{
    stack.frames[-1] = frame_marker(marker);
    return (struct stack){stack.frames - 1, stack.depth + 1};
}

/* Keeps the innermost `limit` frames. A stack must be captured one deeper to show the cut. */
static inline void stack_truncate(struct stack *stack, uint32_t limit)
{
    if (stack->depth > limit) {
        stack->frames[limit] = frame_marker("[truncated]");
        stack->depth = limit + 1;
    }
}
