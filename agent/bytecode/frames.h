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

/*
 * Writes the body of a StackMapTable for the moved code, with the start time in every frame. If
 * `handler` is not 0, a last frame there catches `throwable`. Returns 0, -EBADMSG, -E2BIG or
 * -ENOMEM.
 */
int frames_write(const struct method *method, struct layout *layout, uint32_t handler,
                 uint32_t throwable, struct jp_buffer *out);
