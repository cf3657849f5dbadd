/*
 * A method's Code attribute while it is rebuilt: an entry, the old code with what goes before each
 * return, and then handlers. Added locals lie after all others, so none of those moves.
 */
#pragma once

#include "bytecode/frames.h"

struct new_code {
    const struct method *method;
    struct insertions insertions;
    struct layout layout;
    struct jp_buffer code;
    struct jp_buffer handlers;
    uint32_t handler_shift; /* How many added handlers come before the method's own. */
    struct added_frames frames;
};

void new_code_free(struct new_code *new);

/* Appends the old code to the entry. Returns 0, -EBADMSG, -ENOMEM or -ERANGE. */
int new_code_move_body(struct new_code *new);

/* Of two handlers that cover an instruction, the one that is added first counts. */
void new_code_move_handlers(struct new_code *new);
/* Sends all that is thrown between two new offsets to the next instruction. */
void new_code_catch(struct new_code *new, size_t start, size_t end);

/* Gives the next instruction a frame. */
void new_code_add_frame(struct new_code *new, struct added_frame frame);

/* Writes the attribute's body. Returns 0, -EBADMSG, -ENOMEM or -E2BIG. */
int new_code_write(struct new_code *new, uint32_t added_stack, uint32_t added_slots,
                   struct jp_buffer *out);

void put_local_access(struct jp_buffer *out, enum opcode opcode, uint32_t slot);
void put_instruction(struct jp_buffer *out, enum opcode opcode, uint32_t operand);
/* Returns the jump's offset, for land_jump(). */
size_t put_jump(struct jp_buffer *out, enum opcode opcode);
/* Makes the jump lead to the next instruction. */
void land_jump(struct jp_buffer *out, size_t jump);
