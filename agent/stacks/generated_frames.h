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

/* Moves from such a frame to its caller, and gives its Method and the address of its bytecode. */
bool interpreter_frame_pop(struct registers *at, struct stack_bounds bounds, int release,
                           uintptr_t *method, uintptr_t *bytecode);

/* Moves from a frame that the interpreter is still building to its caller. */
bool interpreter_entry_pop(struct registers *at, struct stack_bounds bounds,
                           const ucontext_t *context);

/* Sets `pc` for an anchor that the JVM has left without one. */
bool anchor_return_address(struct registers *at, struct stack_bounds bounds);

/* The JavaCallWrapper of the frame through which the JVM has called Java code. */
bool entry_frame_wrapper(const struct registers *at, struct stack_bounds bounds,
                         uintptr_t *wrapper);
