/* Stack map frames: what the verifier is told about the locals and the stack at jump targets. */
#pragma once

#include "bytecode/instructions.h"
#include "bytecode/method.h"

/* Walks a method's frames, expanding each. */
struct frames {
    struct cursor in;
    uint32_t left;
    uint32_t capacity;

    int64_t offset; /* Of the current frame; -1 before the first. */
    bool same_locals;
    struct frame_type *locals;
    uint32_t local_count;
    struct cursor stack;
    uint32_t stack_count;
};

/*
 * Starts at the frame that the descriptor implies, whose classes it adds to the pool. Returns 0,
 * -EBADMSG or -ENOMEM. Needs frames_close() in any case.
 */
int frames_open(struct frames *frames, const struct method *method);
void frames_close(struct frames *frames);

/* False at the end, or with `in` failed. */
bool frames_next(struct frames *frames);

/* How many objects in the frame await a constructor, `this` among them; 0 if `this` does not. */
uint32_t frames_unconstructed(const struct frames *frames);

/* What the probes add to the frames. The offsets are those of the new code, and 0 for none. */
struct probe_frames {
    /* The class constant of the added local, or 0 if that is a long. */
    uint32_t local_class;
    /* Jump targets in the entry probe, with an empty stack and with the local's value on it. */
    uint32_t first_call;
    uint32_t store;
    /* The catch-all, and the class constant that it catches. */
    uint32_t handler;
    uint32_t throwable;
};

/*
 * Writes the body of a StackMapTable for the moved code, with the added local in each of its
 * frames. Returns 0, -EBADMSG, -E2BIG or -ENOMEM.
 */
int frames_write(const struct method *method, struct layout *layout,
                 const struct probe_frames *probes, struct jp_buffer *out);
