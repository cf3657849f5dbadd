/* Stack map frames: what the verifier is told about the locals and the stack at jump targets. */
#pragma once

#include "bytecode/instructions.h"
#include "bytecode/method.h"

enum type_tag {
    TYPE_TOP,
    TYPE_INTEGER,
    TYPE_FLOAT,
    TYPE_DOUBLE,
    TYPE_LONG,
    TYPE_NULL,
    TYPE_UNINITIALIZED_THIS,
    TYPE_OBJECT,
    TYPE_UNINITIALIZED,
};

struct frame_type {
    uint8_t tag;
    uint16_t value; /* A class constant, or the offset of a `new`. */
};

/* Reads one type of a descriptor. Both add the class to the pool. */
struct frame_type frame_type_read(struct cursor *in, struct pool *pool);

static inline struct frame_type frame_type_of_class(struct pool *pool, const char *name)
{
    return (struct frame_type){TYPE_OBJECT, (uint16_t)pool_add_class(pool, cursor_of_text(name))};
}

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

enum {
    MAX_ADDED_LOCALS = 11,
    MAX_ADDED_FRAMES = 8,
};

struct added_frame {
    enum {
        FRAME_OF_PARAMETERS, /* In the entry, before the added locals are set. */
        FRAME_AT_ENTRY,      /* The parameters and the added locals. */
        FRAME_AT_EXIT,       /* After the old code: the added locals alone. */
    } locals;
    struct frame_type outcome; /* At an exit, one more local after those; or TOP. */
    struct frame_type stack;   /* The only item, or TOP for none. */
    uint32_t offset;           /* In the new code. */
};

/* What a rewriting adds: locals that the old code carries along, and frames, in order. */
struct added_frames {
    struct frame_type locals[MAX_ADDED_LOCALS];
    uint32_t local_count;
    struct added_frame items[MAX_ADDED_FRAMES];
    uint32_t count;
};

static inline void frames_add_local(struct added_frames *added, struct frame_type type)
{
    added->locals[added->local_count++] = type;
}

/* Writes the body of a StackMapTable for the new code. Returns 0, -EBADMSG, -E2BIG or -ENOMEM. */
int frames_write(const struct method *method, struct layout *layout,
                 const struct added_frames *added, struct jp_buffer *out);
