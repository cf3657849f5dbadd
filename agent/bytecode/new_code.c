#include "bytecode/new_code.h"

#include <errno.h>

void put_local_access(struct jp_buffer *out, enum opcode opcode, uint32_t slot)
{
    if (slot > UINT8_MAX)
        put_u8(out, OP_WIDE);
    put_u8(out, opcode);
    put_number(out, slot, slot > UINT8_MAX ? 2 : 1);
}

void put_instruction(struct jp_buffer *out, enum opcode opcode, uint32_t operand)
{
    put_u8(out, opcode);
    put_u16(out, operand);
}

size_t put_jump(struct jp_buffer *out, enum opcode opcode)
{
    const size_t offset = out->size;
    put_instruction(out, opcode, 0);
    return offset;
}

void land_jump(struct jp_buffer *out, size_t jump)
{
    if (!out->failed) {
        out->data[jump + 1] = (char)((out->size - jump) >> 8);
        out->data[jump + 2] = (char)(out->size - jump);
    }
}

void new_code_free(struct new_code *new)
{
    layout_free(&new->layout);
    jp_buffer_free(&new->insertions.exit);
    jp_buffer_free(&new->insertions.hook);
    jp_buffer_free(&new->code);
    jp_buffer_free(&new->handlers);
}

int new_code_move_body(struct new_code *new)
{
    const struct method *method = new->method;
    new->insertions.entry_size = new->code.size;
    const int error =
        layout_plan(&new->layout, method->code, &new->insertions, method->stack_map.left > 0);
    return error ? error : layout_write(&new->layout, &new->code);
}

void new_code_move_handlers(struct new_code *new)
{
    new->handler_shift = (uint32_t)(new->handlers.size / HANDLER_SIZE);
    for (struct cursor in = new->method->handlers; in.left;) {
        for (int field = 0; field < 3; field++) /* Start, end and target. */
            put_u16(&new->handlers, layout_place(&new->layout, cursor_u16(&in)));
        put_u16(&new->handlers, cursor_u16(&in));
    }
}

void new_code_catch(struct new_code *new, size_t start, size_t end)
{
    put_u16(&new->handlers, (uint32_t)start);
    put_u16(&new->handlers, (uint32_t)end);
    put_u16(&new->handlers, (uint32_t) new->code.size);
    put_u16(&new->handlers, 0);
}

void new_code_add_frame(struct new_code *new, struct added_frame frame)
{
    frame.offset = (uint32_t) new->code.size;
    new->frames.items[new->frames.count++] = frame;
}

/* Type annotations inside code, which name their targets by offset. */

/* From table 4.7.20-B of the JVM specification. */
enum target_type {
    TARGET_LOCAL_VARIABLE = 0x40,
    TARGET_RESOURCE_VARIABLE = 0x41,
    TARGET_EXCEPTION_PARAMETER = 0x42,
    TARGET_INSTANCEOF = 0x43, /* From here on, a target starts with an offset. */
    TARGET_CAST = 0x47,       /* From here on, the index of a type argument follows it. */
    TARGET_LAST = 0x4b,
};

enum {
    MAX_NESTING = 32
};

/* An annotation's elements have names, and an array's have none. */
struct element_list {
    uint32_t left;
    bool named;
};

/* Keeps its own stack: classes load on the application's threads, which may have little left. */
static void skip_annotation(struct cursor *in)
{
    struct element_list lists[MAX_NESTING];
    size_t depth = 0;
    cursor_u16(in);
    lists[depth++] = (struct element_list){cursor_u16(in), true};
    while (depth && !in->failed) {
        struct element_list *list = &lists[depth - 1];
        if (!list->left) {
            depth--;
            continue;
        }
        list->left--;
        cursor_take(in, list->named ? 2 : 0);
        const uint32_t tag = cursor_u8(in);
        if (tag != '[')
            cursor_take(in, tag == 'e' ? 4 : 2);
        if (tag != '[' && tag != '@')
            continue;
        if (depth == MAX_NESTING)
            in->failed = true;
        else
            lists[depth++] = (struct element_list){cursor_u16(in), tag == '@'};
    }
}

static void move_target(struct layout *layout, uint32_t handler_shift, struct cursor *in,
                        struct jp_buffer *out)
{
    const uint32_t type = cursor_u8(in);
    put_u8(out, type);
    if (type == TARGET_LOCAL_VARIABLE || type == TARGET_RESOURCE_VARIABLE) {
        layout_move_table(layout, in, true, 2, out);
    } else if (type == TARGET_EXCEPTION_PARAMETER) {
        put_u16(out, cursor_u16(in) + handler_shift);
    } else if (type >= TARGET_INSTANCEOF && type <= TARGET_LAST) {
        const uint32_t offset = cursor_u16(in);
        put_u16(out, offset ? layout_debug_place(layout, offset) : layout_place(layout, 0));
        put_bytes(out, cursor_take(in, type >= TARGET_CAST));
    } else {
        in->failed = true;
    }
}

/*
 * Writes the body of a Runtime(In)VisibleTypeAnnotations attribute for the moved code. False if it
 * makes no sense; a JVM never reads it, so that is no reason to refuse the method.
 */
static bool annotations_move(const struct new_code *new, struct cursor in, struct jp_buffer *out)
{
    struct layout own = new->layout; /* So that a bad offset here does not condemn the method. */
    uint32_t left = cursor_u16(&in);
    put_u16(out, left);
    for (; left && !in.failed; left--) {
        move_target(&own, new->handler_shift, &in, out);
        const struct cursor rest = in;
        cursor_take(&in, (size_t)cursor_u8(&in) * 2); /* The path into the type. */
        skip_annotation(&in);
        put_bytes(out, cursor_since(&in, rest));
    }
    return !in.failed && !in.left && !own.bad_offset;
}

/* False for what is left out: an unknown attribute may hold offsets, and no JVM reads it. */
static bool move_debug_table(struct new_code *new, struct cursor name, struct cursor in,
                             struct jp_buffer *out)
{
    if (cursor_is(name, "RuntimeVisibleTypeAnnotations") ||
        cursor_is(name, "RuntimeInvisibleTypeAnnotations"))
        return annotations_move(new, in, out);
    const bool has_ranges =
        cursor_is(name, "LocalVariableTable") || cursor_is(name, "LocalVariableTypeTable");
    if (!has_ranges && !cursor_is(name, "LineNumberTable"))
        return false;
    layout_move_table(&new->layout, &in, has_ranges, has_ranges ? 6 : 2, out);
    return true;
}

static uint32_t move_debug_tables(struct new_code *new, struct jp_buffer *out)
{
    uint32_t count = 0;
    struct cursor in = new->method->attributes;
    for (uint32_t left = cursor_u16(&in); left; left--) {
        const uint32_t name_index = cursor_u16(&in);
        const struct cursor name = pool_text(new->method->pool, name_index);
        const struct cursor body = cursor_take(&in, cursor_u32(&in));
        JP_AUTO_BUFFER struct jp_buffer table = {0};
        if (move_debug_table(new, name, body, &table)) {
            put_attribute(out, name_index, &table);
            count++;
        }
    }
    return count;
}

static int put_attributes(struct new_code *new, struct jp_buffer *out)
{
    JP_AUTO_BUFFER struct jp_buffer attributes = {0};
    uint32_t count = move_debug_tables(new, &attributes);
    if (new->method->class_version >= FIRST_VERSION_WITH_FRAMES) {
        JP_AUTO_BUFFER struct jp_buffer table = {0};
        const int error = frames_write(new->method, &new->layout, &new->frames, &table);
        if (error)
            return error;
        put_attribute(&attributes, new->method->stack_map_name, &table);
        count++;
    }
    put_u16(out, count);
    put_buffer(out, &attributes);
    if (new->layout.bad_offset)
        return -EBADMSG;
    return count > UINT16_MAX ? -E2BIG : 0;
}

int new_code_write(struct new_code *new, uint32_t added_stack, uint32_t added_slots,
                   struct jp_buffer *out)
{
    const uint32_t max_stack = JP_MAX(new->method->max_stack, 1) + added_stack;
    const uint32_t max_locals = new->method->max_locals + added_slots;
    const size_t handler_count = new->handlers.size / HANDLER_SIZE;
    if (max_stack > UINT16_MAX || max_locals > UINT16_MAX || new->code.size > UINT16_MAX ||
        handler_count > UINT16_MAX)
        return -E2BIG;
    put_u16(out, max_stack);
    put_u16(out, max_locals);
    put_u32(out, (uint32_t) new->code.size);
    put_buffer(out, &new->code);
    put_u16(out, (uint32_t)handler_count);
    put_buffer(out, &new->handlers);
    const int error = put_attributes(new, out);
    return out->failed ? -ENOMEM : error;
}
