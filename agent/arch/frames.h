/*
 * The processor's rules for the frames of HotSpot's generated code. All are signal-safe.
 *
 * A frame that stands at a call is whole, and has one caller. A signal may find a frame half built,
 * or with registers pushed on it. The rules then list where the caller can be, likeliest first,
 * and the walker takes the first place that leads on to real frames.
 */
#pragma once

#include "arch/stack_bounds.h"

#define CALLERS_MAX 12

/* Instructions that can be read, and the frame that they build. */
struct code {
    uintptr_t begin;
    uintptr_t end;
    uintptr_t frame_complete; /* Where the prologue ends; 0 if that is not known. */
    uintptr_t frame_bytes;    /* Including the return address. */
};

/* The innermost frame of generated code. */
struct top_frame {
    struct code code;
    struct registers at;
    struct stack_bounds bounds;
    const ucontext_t *context; /* Its other registers; NULL if native code has run since. */
};

struct callers {
    struct registers at[CALLERS_MAX];
    int count;
};

/* Whole frames. */

/* Moves `at` from a frame of so many bytes to its caller. */
bool frame_pop(struct registers *at, uintptr_t frame_bytes, struct stack_bounds bounds);

/* The same for a frame that is linked through the frame pointer. */
bool linked_frame_pop(struct registers *at, struct stack_bounds bounds);

struct interpreted_frame {
    uintptr_t method;
    uintptr_t bcp; /* The address of the bytecode, as of the frame's last call. */
};

bool interpreted_frame_read(const struct registers *at, struct stack_bounds bounds, int release,
                            struct interpreted_frame *frame);
bool interpreted_frame_pop(struct registers *at, struct stack_bounds bounds);

/* The JavaCallWrapper of the frame through which the JVM has called Java code. */
bool entry_frame_wrapper(const struct registers *at, struct stack_bounds bounds,
                         uintptr_t *wrapper);

/* Sets `pc` for a frame anchor that the JVM has left without one. */
bool anchor_return_address(struct registers *at, struct stack_bounds bounds);

/* The frame at `sp` in a StackChunk, where the links between frames are relative. */
bool frozen_frame_at(uintptr_t sp, struct stack_bounds chunk, struct registers *at);

struct frozen_extent {
    uintptr_t caller_sp;     /* For frozen_frame_at(). */
    uintptr_t caller_own_sp; /* Where the caller's frame ends, above this frame's locals. */
    uintptr_t end;           /* Of this frame's arguments. */
};

/* For an interpreted frame there. */
bool frozen_interpreted_extent(const struct registers *at, struct stack_bounds chunk,
                               struct frozen_extent *extent);

/* Instructions. */

/* Where the call that returns to `pc` went, or 0 if the instruction does not say. */
uintptr_t call_target(const struct code *caller, uintptr_t pc);

/* If `pc` is a continuation's return barrier, the offset of JavaThread::_cont_entry; else 0. */
uintptr_t return_barrier_entry_offset(const struct code *stub, uintptr_t pc);

/* Where one of the interpreter's method entries has linked its frame; its end if it builds none. */
uintptr_t interpreter_entry_link(const struct code *entry);

/* Top frames. */

/* For a compiled method. Returns false in its prologue or epilogue. */
bool compiled_frame_callers(const struct top_frame *top, struct callers *callers);

/* For a stub that builds no frame of its own, or whose frame has a known size. */
void stub_callers(const struct top_frame *top, struct callers *callers);

/*
 * For the interpreter. `link` is interpreter_entry_link() of the entry that `top` is in, or 0.
 * Lists nothing, and returns true, if the frame is whole.
 */
bool interpreter_callers(const struct top_frame *top, uintptr_t link, int release,
                         struct callers *callers);

/* What the interpreter holds in registers: the Method that it is entering, and the bytecode. */
struct interpreted_frame interpreter_registers(const ucontext_t *context);
