#include "bytecode/instructions.h"

#include <errno.h>

struct place {
    uint32_t offset;
    bool starts_instruction;
    bool widened;
};

enum {
    SHORT_JUMP_SIZE = 3,
    LONG_JUMP_SIZE = 5,
    /* Widening one jump can put others out of reach. This bounds the time that a chain takes. */
    MAX_WIDENING_ROUNDS = 16,
};

/* The size of each opcode's operands, sixteen opcodes a row; '?' where it varies. */
static const char operand_sizes[] = "0000000000000000"
                                    "1212211111000000"
                                    "0000000000000000"
                                    "0000001111100000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000000000000000"
                                    "0000200000000000"
                                    "0000000002222222"
                                    "2222222221??0000"
                                    "0022222224421200"
                                    "2200?32244";

static bool is_switch(uint32_t opcode)
{
    return opcode == OP_TABLESWITCH || opcode == OP_LOOKUPSWITCH;
}

static bool is_short_jump(uint32_t opcode)
{
    return (opcode >= OP_IFEQ && opcode <= OP_JSR) || opcode == OP_IFNULL || opcode == OP_IFNONNULL;
}

static bool is_conditional(uint32_t short_jump)
{
    return short_jump != OP_GOTO && short_jump != OP_JSR;
}

static uint32_t padding(uint32_t opcode, size_t offset)
{
    return is_switch(opcode) ? 3 - offset % 4 : 0;
}

/* SIZE_MAX, which no cursor has left, if the instruction makes no sense. */
static size_t operands_size(uint32_t opcode, struct cursor operands)
{
    if (opcode == OP_WIDE)
        return cursor_u8(&operands) == OP_IINC ? 5 : 3;
    if (!is_switch(opcode))
        return opcode <= OP_JSR_W ? (size_t)(operand_sizes[opcode] - '0') : SIZE_MAX;
    cursor_u32(&operands);
    const int64_t first = (int32_t)cursor_u32(&operands);
    if (opcode == OP_LOOKUPSWITCH)
        return first < 0 ? SIZE_MAX : (size_t)(8 + 8 * first);
    const int64_t last = (int32_t)cursor_u32(&operands);
    return last < first ? SIZE_MAX : (size_t)(12 + 4 * (last - first + 1));
}

bool instruction_next(struct cursor code, struct cursor *in, struct instruction *out)
{
    if (!in->left)
        return false;
    out->offset = (uint32_t)(code.left - in->left);
    out->opcode = cursor_u8(in);
    cursor_take(in, padding(out->opcode, out->offset));
    out->operands = cursor_take(in, operands_size(out->opcode, *in));
    return !in->failed;
}

void layout_free(struct layout *layout)
{
    free(layout->places);
}

uint32_t layout_place(struct layout *layout, int64_t offset)
{
    if (offset >= 0 && (size_t)offset <= layout->code.left &&
        layout->places[offset].starts_instruction)
        return layout->places[offset].offset;
    layout->bad_offset = true;
    return 0;
}

uint32_t layout_debug_place(struct layout *layout, uint32_t offset)
{
    layout->bad_offset |= offset > layout->code.left;
    return offset && !layout->bad_offset ? layout->places[offset].offset : 0;
}

void layout_move_table(struct layout *layout, struct cursor *in, bool has_ranges, size_t rest,
                       struct jp_buffer *out)
{
    uint32_t left = cursor_u16(in);
    put_u16(out, left);
    for (; left && !in->failed; left--) {
        const uint32_t start = cursor_u16(in);
        const uint32_t new_start = layout_debug_place(layout, start);
        put_u16(out, new_start);
        if (has_ranges)
            put_u16(out, layout_debug_place(layout, start + cursor_u16(in)) - new_start);
        put_bytes(out, cursor_take(in, rest));
    }
    layout->bad_offset |= in->failed;
}

static int32_t new_distance(struct layout *layout, const struct instruction *jump, int32_t distance)
{
    const int64_t target = (int64_t)jump->offset + distance;
    layout->bad_offset |= target == (int64_t)layout->code.left;
    return (int32_t)layout_place(layout, target) - (int32_t)layout_place(layout, jump->offset);
}

static int32_t new_short_distance(struct layout *layout, struct instruction jump)
{
    return new_distance(layout, &jump, (int16_t)cursor_u16(&jump.operands));
}

static bool is_near(int32_t distance)
{
    return distance >= INT16_MIN && distance <= INT16_MAX;
}

static const struct jp_buffer *inserted_before(const struct layout *layout, struct instruction at)
{
    static const struct jp_buffer nothing;
    if (is_return(at.opcode))
        return &layout->insertions->exit;
    const bool is_hooked =
        at.opcode == OP_INVOKEVIRTUAL && at.offset == layout->insertions->hook_offset;
    return is_hooked ? &layout->insertions->hook : &nothing;
}

static bool place_instructions(struct layout *layout)
{
    const struct cursor code = layout->code;
    size_t next = layout->insertions->entry_size;
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);) {
        for (size_t offset = at.offset; offset < code.left - in.left; offset++)
            layout->places[offset].offset = (uint32_t)next;
        layout->places[at.offset].starts_instruction = true;
        next += inserted_before(layout, at)->size + padding(at.opcode, next);
        if (layout->places[at.offset].widened)
            next += LONG_JUMP_SIZE + (is_conditional(at.opcode) ? SHORT_JUMP_SIZE : 0);
        else
            next += 1 + at.operands.left;
    }
    layout->places[code.left] = (struct place){(uint32_t)next, true, false};
    return !in.failed;
}

/* Returns whether it marked any. */
static bool mark_far_jumps(struct layout *layout, bool has_frames)
{
    bool marked = false;
    struct cursor in = layout->code;
    for (struct instruction at; instruction_next(layout->code, &in, &at);) {
        struct place *place = &layout->places[at.offset];
        if (!is_short_jump(at.opcode) || place->widened ||
            (has_frames && is_conditional(at.opcode)))
            continue;
        place->widened = !is_near(new_short_distance(layout, at));
        marked |= place->widened;
    }
    return marked;
}

int layout_plan(struct layout *layout, struct cursor code, const struct insertions *insertions,
                bool has_frames)
{
    *layout = (struct layout){code, insertions, calloc(code.left + 1, sizeof(struct place)), false};
    if (!layout->places)
        return -ENOMEM;
    for (int round = 0; place_instructions(layout); round++) {
        const bool is_small = layout->places[code.left].offset <= INT16_MAX;
        if (is_small || round == MAX_WIDENING_ROUNDS || !mark_far_jumps(layout, has_frames))
            return 0;
    }
    return -EBADMSG;
}

/* Opposite conditions are neighbours in the table of opcodes. */
static uint32_t opposite(uint32_t condition)
{
    const uint32_t first = condition >= OP_IFNULL ? OP_IFNULL : OP_IFEQ;
    return first + ((condition - first) ^ 1);
}

/* No conditional jump is long, so the opposite condition skips a goto_w. */
static void widen_jump(struct layout *layout, struct instruction jump, struct jp_buffer *out)
{
    int32_t distance = new_short_distance(layout, jump);
    if (is_conditional(jump.opcode)) {
        put_u8(out, opposite(jump.opcode));
        put_u16(out, SHORT_JUMP_SIZE + LONG_JUMP_SIZE);
        distance -= SHORT_JUMP_SIZE;
    }
    put_u8(out, jump.opcode == OP_JSR ? OP_JSR_W : OP_GOTO_W);
    put_u32(out, (uint32_t)distance);
}

static void move_long_jump(struct layout *layout, struct instruction *jump, struct jp_buffer *out)
{
    put_u32(out, (uint32_t)new_distance(layout, jump, (int32_t)cursor_u32(&jump->operands)));
}

static void move_switch(struct layout *layout, struct instruction *jump, struct jp_buffer *out)
{
    put_number(out, 0, padding(jump->opcode, layout_place(layout, jump->offset)));
    move_long_jump(layout, jump, out);
    put_bytes(out, cursor_take(&jump->operands, jump->opcode == OP_TABLESWITCH ? 8 : 4));
    while (jump->operands.left) {
        if (jump->opcode == OP_LOOKUPSWITCH)
            put_u32(out, cursor_u32(&jump->operands));
        move_long_jump(layout, jump, out);
    }
}

int layout_write(struct layout *layout, struct jp_buffer *out)
{
    struct cursor in = layout->code;
    for (struct instruction at; instruction_next(layout->code, &in, &at);) {
        if (layout->places[at.offset].widened) {
            widen_jump(layout, at, out);
            continue;
        }
        put_buffer(out, inserted_before(layout, at));
        put_u8(out, at.opcode);
        if (is_switch(at.opcode)) {
            move_switch(layout, &at, out);
        } else if (at.opcode == OP_GOTO_W || at.opcode == OP_JSR_W) {
            move_long_jump(layout, &at, out);
        } else if (is_short_jump(at.opcode)) {
            const int32_t distance = new_short_distance(layout, at);
            if (!is_near(distance))
                return -ERANGE;
            put_u16(out, (uint32_t)distance);
        } else {
            put_bytes(out, at.operands);
        }
    }
    return 0;
}
