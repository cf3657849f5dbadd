/* Reading instructions, and moving them to make room for probes. */
#pragma once

#include "bytecode/bytes.h"

enum opcode {
    OP_NOP = 0x00,
    OP_ACONST_NULL = 0x01,
    OP_ICONST_0 = 0x03,
    OP_LCONST_0 = 0x09,
    OP_FCONST_0 = 0x0b,
    OP_DCONST_0 = 0x0e,
    OP_SIPUSH = 0x11,
    OP_LDC = 0x12,
    OP_LDC_W = 0x13,
    OP_ILOAD = 0x15,
    OP_LLOAD = 0x16,
    OP_FLOAD = 0x17,
    OP_DLOAD = 0x18,
    OP_ALOAD = 0x19,
    OP_ISTORE = 0x36,
    OP_LSTORE = 0x37,
    OP_ASTORE = 0x3a,
    OP_POP = 0x57,
    OP_DUP = 0x59,
    OP_DUP2 = 0x5c,
    OP_IAND = 0x7e,
    OP_IINC = 0x84,
    OP_IFEQ = 0x99,
    OP_IFGE = 0x9c,
    OP_GOTO = 0xa7,
    OP_JSR = 0xa8,
    OP_TABLESWITCH = 0xaa,
    OP_LOOKUPSWITCH = 0xab,
    OP_IRETURN = 0xac,
    OP_RETURN = 0xb1,
    OP_GETFIELD = 0xb4,
    OP_INVOKEVIRTUAL = 0xb6,
    OP_INVOKESPECIAL = 0xb7,
    OP_INVOKESTATIC = 0xb8,
    OP_NEW = 0xbb,
    OP_ATHROW = 0xbf,
    OP_CHECKCAST = 0xc0,
    OP_INSTANCEOF = 0xc1,
    OP_WIDE = 0xc4,
    OP_IFNULL = 0xc6,
    OP_IFNONNULL = 0xc7,
    OP_GOTO_W = 0xc8,
    OP_JSR_W = 0xc9,
};

static inline bool is_return(uint32_t opcode)
{
    return opcode >= OP_IRETURN && opcode <= OP_RETURN;
}

struct instruction {
    uint32_t offset;
    uint32_t opcode;
    struct cursor operands; /* Without a switch's padding. */
};

/* Reads from `in`, the rest of `code`. False at the end, or with `in` failed. */
bool instruction_next(struct cursor code, struct cursor *in, struct instruction *out);

/* The code to put in. */
struct insertions {
    size_t entry_size;
    struct jp_buffer exit; /* Goes before each return. */
    struct jp_buffer hook; /* Goes before the call at `hook_offset`. */
    uint32_t hook_offset;
};

/*
 * Where code lands once those are in. The place of an instruction is that of what goes before it,
 * so whatever led to a return now leads to its probe.
 */
struct layout {
    struct cursor code;
    const struct insertions *insertions;
    struct place *places;
    bool bad_offset; /* Set when asked for the place of what is not there. */
};

/*
 * Widens the jumps that would no longer reach. If the code `has_frames`, conditional ones stay
 * short: their long form adds a jump target, whose frame only type inference could tell.
 * Returns 0, -EBADMSG or -ENOMEM. Needs layout_free() in any case.
 */
int layout_plan(struct layout *layout, struct cursor code, const struct insertions *insertions,
                bool has_frames);
void layout_free(struct layout *layout);

/* The new offset of the instruction at `offset`, or of the code's end. */
uint32_t layout_place(struct layout *layout, int64_t offset);
/* The same for debug tables, which may point into an instruction. 0 stays 0. */
uint32_t layout_debug_place(struct layout *layout, uint32_t offset);
/* Copies a counted table. A row has an offset, a length if it `has_ranges`, and `rest` bytes. */
void layout_move_table(struct layout *layout, struct cursor *in, bool has_ranges, size_t rest,
                       struct jp_buffer *out);

/* Appends the code to `out`, which holds the entry probe. -ERANGE if a jump no longer reaches. */
int layout_write(struct layout *layout, struct jp_buffer *out);
