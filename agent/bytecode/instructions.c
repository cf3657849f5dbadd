#include "bytecode/instructions.h"

#include <errno.h>

struct place {
    uint32_t offset;
    bool starts_instruction;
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

static bool is_return(uint32_t opcode)
{
    return opcode >= OP_IRETURN && opcode <= OP_RETURN;
}

static bool is_short_jump(uint32_t opcode)
{
    return (opcode >= OP_IFEQ && opcode <= OP_JSR) || opcode == OP_IFNULL || opcode == OP_IFNONNULL;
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

int layout_plan(struct layout *layout, struct cursor code, size_t entry_size, size_t exit_size)
{
    *layout = (struct layout){code, calloc(code.left + 1, sizeof(struct place)), false};
    if (!layout->places)
        return -ENOMEM;
    size_t next = entry_size;
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);) {
        for (size_t offset = at.offset; offset < code.left - in.left; offset++)
            layout->places[offset] = (struct place){(uint32_t)next, offset == at.offset};
        next += is_return(at.opcode) ? exit_size : padding(at.opcode, next);
        next += 1 + at.operands.left;
    }
    layout->places[code.left] = (struct place){(uint32_t)next, true};
    return in.failed ? -EBADMSG : 0;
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

static int32_t new_distance(struct layout *layout, const struct instruction *jump, int32_t distance)
{
    const int64_t target = (int64_t)jump->offset + distance;
    layout->bad_offset |= target == (int64_t)layout->code.left;
    return (int32_t)layout_place(layout, target) - (int32_t)layout_place(layout, jump->offset);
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

int layout_write(struct layout *layout, const struct jp_buffer *exit_probe, struct jp_buffer *out)
{
    struct cursor in = layout->code;
    for (struct instruction at; instruction_next(layout->code, &in, &at);) {
        if (is_return(at.opcode))
            put_buffer(out, exit_probe);
        put_u8(out, at.opcode);
        if (is_switch(at.opcode)) {
            move_switch(layout, &at, out);
        } else if (at.opcode == OP_GOTO_W || at.opcode == OP_JSR_W) {
            move_long_jump(layout, &at, out);
        } else if (is_short_jump(at.opcode)) {
            const int32_t distance = new_distance(layout, &at, (int16_t)cursor_u16(&at.operands));
            if (distance < INT16_MIN || distance > INT16_MAX)
                return -ERANGE;
            put_u16(out, (uint32_t)distance);
        } else {
            put_bytes(out, at.operands);
        }
    }
    return 0;
}
