/*
 * The architecture's rules for frames of the JVM's generated code. Signal-safe. They derive where
 * the caller is from the instructions, and never search the stack for something that fits.
 */
#pragma once

#include "jvm/code_cache.h"
#include "stacks/registers.h"

enum frame_shape {
    FRAME_WHOLE,   /* The method's frame is there in full; `at` is unchanged. */
    FRAME_PARTIAL, /* It is being built or taken down; `at` has moved to the caller. */
    FRAME_UNKNOWN,
};

/* For a compiled method that was interrupted at `at`. */
enum frame_shape method_frame_shape(const struct blob *method, struct registers *at,
                                    struct stack_bounds bounds);

/* Moves from a compiled method's whole frame to its caller. */
bool method_frame_pop(const struct blob *method, struct registers *at, struct stack_bounds bounds);

/* Moves from a stub to the code that is proven to have called it. */
bool stub_frame_pop(const struct blob *stub, struct registers *at, struct stack_bounds bounds);

/* Whether `at` can be a whole frame of the interpreter. */
bool interpreter_frame_fits(const struct registers *at, struct stack_bounds bounds);
