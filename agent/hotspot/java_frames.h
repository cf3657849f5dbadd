/*
 * Walks the frames of generated code, through HotSpot's exported tables. Signal-safe. It writes
 * nothing of the JVM's, and any registers may be passed: the worst result is a broken walk.
 */
#pragma once

#include "hotspot/code_cache.h"
#include "hotspot/scopes.h"
#include "hotspot/stack_chunks.h"
#include "stacks/frame.h"

struct java_walk {
    uintptr_t thread; /* HotSpot's JavaThread. */
    struct registers at;
    struct stack_bounds bounds;
    struct stack stack; /* The frames so far, which a broken walk keeps. */
    uint32_t capacity;
    bool at_anchor;             /* `at` is a frame that has left Java, such as a stub's. */
    bool after_stub;            /* `at` has called a stub, perhaps not from a safepoint. */
    uint32_t unfinished_frames; /* Interpreted frames that deoptimisation is still filling in. */
};

enum walk_state {
    WALK_GOES_ON,
    WALK_WHOLE, /* It has reached the outermost frame, or filled the stack. */
    WALK_BROKEN,
    WALK_IN_NATIVE, /* The top frame was called by native code, where `at` now is. */
    WALK_FROZEN,    /* A virtual thread's outer frames are on the heap, and could not be read. */
};

/* java_frames_sigsafe.c: whole frames. */

/* From the thread's frame anchor, which must be set. */
enum walk_state java_walk_from_anchor(struct java_walk *walk);

/* From `at`, which stands at a call. */
enum walk_state java_walk_on(struct java_walk *walk);

/* One frame of that. */
enum walk_state java_walk_step(struct java_walk *walk);

/* The same for an interpreted frame. `bcp` is used in place of the frame's own if it fits. */
enum walk_state java_walk_interpreted(struct java_walk *walk, uintptr_t bcp);

/* The same for the frame of an upcall stub. Broken if the stub is none. */
enum walk_state java_walk_upcall(struct java_walk *walk, const struct blob *stub);

/* From a stub that has deoptimised frames filled in. Broken for any other. */
enum walk_state java_walk_unpacking(struct java_walk *walk);

/* Appends a frame of a compiled method, and those into which it is inlined. */
bool java_walk_append_scopes(struct java_walk *walk, const struct blob *method,
                             struct position position);

/* Appends the frozen frames of one chunk. False if they are not sound. */
bool java_walk_chunk(struct java_walk *walk, const struct stack_chunk *chunk);

/* Whether the frames after the first `thawed` fill the stack, or end where a virtual thread starts.
 */
bool java_walk_reached_entry(const struct java_walk *walk, uint32_t thawed);

/* top_frame_sigsafe.c: the frame that a signal has interrupted. */

/* From `at`, which may be any instruction. `context` has the other registers if it is the same. */
enum walk_state java_walk_from_top(struct java_walk *walk, const ucontext_t *context);

static inline void java_walk_append(struct java_walk *walk, struct frame frame)
{
    if (walk->stack.depth < walk->capacity)
        walk->stack.frames[walk->stack.depth++] = frame;
}
