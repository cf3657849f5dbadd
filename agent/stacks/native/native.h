/* Frames of native code: unwinding them in a handler, and naming them later. */
#pragma once

#include "arch/stack_bounds.h"
#include "jvmpulse/model/block.h"
#include "stacks/frame.h"

/* Takes note of the libraries loaded or unloaded since the last call; cheap if there are none. */
void native_refresh(void);

/* Signal-safe. The calling thread's stack from just below `sp` up. */
struct stack_bounds native_stack_bounds(uintptr_t sp);

/* Signal-safe. False if such bounds are of an alternate or coroutine stack, whose size is unknown.
 */
bool native_stack_is_own(struct stack_bounds bounds);

/* Signal-safe. Whether `pc` lies in a library that native_refresh() has seen. */
bool native_contains(uintptr_t pc);

/* Signal-safe. The FRAME_NATIVE frame at `at`. */
struct frame native_frame(const struct registers *at);

enum native_step {
    NATIVE_STEPPED,
    NATIVE_OUTERMOST,
    NATIVE_LOST,
};

/* Signal-safe. Moves `at` to the caller, whose `pc` may lie anywhere. Never faults. */
enum native_step native_step(struct registers *at, struct stack_bounds bounds);

/* The name of every kernel frame whose function is not known. */
#define NATIVE_UNNAMED_KERNEL "kernel_[k]"

/* Begins a round of naming, and makes room for it. */
void native_names_begin(void);

/* Announces a call of native_name(), so that many frames can be looked up at once. */
void native_names_want(struct frame frame);

/* The name of a FRAME_NATIVE or FRAME_KERNEL frame, valid until the next call. For one thread. */
const char *native_name(struct frame frame, enum jp_frame_type *type);

/* Caps the memory that names take. */
void native_names_limit(int64_t bytes);
