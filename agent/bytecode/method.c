/*
 * A rewritten method reads as if it had been written so:
 *
 *     long start = Probe.enter();
 *     try {
 *         ... Probe.returned(start, id); return ...
 *     } catch (any thrown) {
 *         Probe.threw(start, id);
 *         throw thrown;
 *     }
 *
 * `start` lies after all other locals, so none of them moves. Arguments are captured before all
 * this, and a method that only captures them has no probe.
 */
#include "bytecode/method.h"

#include "bytecode/annotations.h"
#include "bytecode/frames.h"

#include <errno.h>

enum {
    FIRST_VERSION_WITH_FRAMES = 50,
    HANDLER_SIZE = 8,
    START_SLOTS = 2,
    PROBE_STACK = 3,
};

struct rewrite {
    const struct method *method;
    const struct probe_constants *constants;
    struct layout layout;
    struct jp_buffer code;
    struct jp_buffer handlers;
    uint32_t catch_all; /* Its offset; 0 if it would cover nothing. */
};

static void rewrite_free(struct rewrite *rewrite)
{
    layout_free(&rewrite->layout);
    jp_buffer_free(&rewrite->code);
    jp_buffer_free(&rewrite->handlers);
}

int method_read_code(struct method *method, struct cursor attribute)
{
    struct cursor *in = &attribute;
    method->max_stack = cursor_u16(in);
    method->max_locals = cursor_u16(in);
    method->code = cursor_take(in, cursor_u32(in));
    method->handlers = cursor_take(in, (size_t)cursor_u16(in) * HANDLER_SIZE);
    method->attributes = *in;
    for (uint32_t left = cursor_u16(in); left && !in->failed; left--) {
        const struct cursor name = pool_text(method->pool, cursor_u16(in));
        const struct cursor body = cursor_take(in, cursor_u32(in));
        if (cursor_is(name, "StackMapTable") && method->class_version >= FIRST_VERSION_WITH_FRAMES)
            method->stack_map = body;
    }
    const bool fits = method->code.left > 0 && method->code.left <= UINT16_MAX;
    return fits && !in->failed && !in->left ? 0 : -EBADMSG;
}

static void put_local_access(struct jp_buffer *out, enum opcode opcode, uint32_t slot)
{
    if (slot > UINT8_MAX)
        put_u8(out, OP_WIDE);
    put_u8(out, opcode);
    put_number(out, slot, slot > UINT8_MAX ? 2 : 1);
}

static void put_exit_probe(struct jp_buffer *out, uint32_t slot, uint32_t id, uint32_t callee)
{
    put_local_access(out, OP_LLOAD, slot);
    put_u8(out, OP_SIPUSH);
    put_u16(out, id);
    put_u8(out, OP_INVOKESTATIC);
    put_u16(out, callee);
}

/* A method that is not timed sets `start` too, so that frames are of one kind. */
static int put_entry(struct rewrite *rewrite)
{
    const struct method *method = rewrite->method;
    uint32_t enter = rewrite->constants->enter;
    if (method->captures) {
        const uint32_t owner = pool_add_class(method->pool, cursor_of_text(method->counting_class));
        const int error = capture_write(method, method->captures, owner, &rewrite->code);
        if (error)
            return error;
        if (!method->only_captures)
            enter = pool_add_method(method->pool, owner, "enter", "()J");
    }
    put_u8(&rewrite->code, method->only_captures ? OP_LCONST_0 : OP_INVOKESTATIC);
    if (!method->only_captures)
        put_u16(&rewrite->code, enter);
    put_local_access(&rewrite->code, OP_LSTORE, method->max_locals);
    return 0;
}

static int move_code(struct rewrite *rewrite, uint32_t id)
{
    const uint32_t slot = rewrite->method->max_locals;
    JP_AUTO_BUFFER struct jp_buffer probe = {0};
    if (!rewrite->method->only_captures)
        put_exit_probe(&probe, slot, id, rewrite->constants->returned);
    const int error = layout_plan(&rewrite->layout, rewrite->method->code, rewrite->code.size,
                                  probe.size, rewrite->method->stack_map.left > 0);
    return error ? error : layout_write(&rewrite->layout, &probe, &rewrite->code);
}

static void move_handlers(struct rewrite *rewrite)
{
    for (struct cursor in = rewrite->method->handlers; in.left;) {
        for (int field = 0; field < 3; field++) /* Start, end and target. */
            put_u16(&rewrite->handlers, layout_place(&rewrite->layout, cursor_u16(&in)));
        put_u16(&rewrite->handlers, cursor_u16(&in));
    }
}

/* Sends what is thrown between two old offsets to the catch-all, which follows the code. */
static void cover(struct rewrite *rewrite, size_t start, size_t end)
{
    if (start == end)
        return;
    rewrite->catch_all = (uint32_t)rewrite->code.size;
    put_u16(&rewrite->handlers, layout_place(&rewrite->layout, (int64_t)start));
    put_u16(&rewrite->handlers, layout_place(&rewrite->layout, (int64_t)end));
    put_u16(&rewrite->handlers, rewrite->catch_all);
    put_u16(&rewrite->handlers, 0);
}

static bool calls_constructor(const struct pool *pool, struct instruction at)
{
    return at.opcode == OP_INVOKESPECIAL &&
           cursor_is(pool_method_name(pool, cursor_u16(&at.operands)), "<init>");
}

/*
 * The verifier lets the catch-all cover only code in which `this` is constructed. That is certain
 * where a frame says so, and once as many constructors were called as objects awaited one.
 */
static int cover_constructor(struct rewrite *rewrite)
{
    const struct method *method = rewrite->method;
    const struct pool earlier = *method->pool;
    __attribute__((cleanup(frames_close))) struct frames frames;
    const int error = frames_open(&frames, method);
    pool_roll_back(method->pool, &earlier);
    if (error)
        return error;

    bool has_frame = frames_next(&frames);
    uint32_t awaiting = 1;
    size_t start = 0; /* Of the run of covered instructions. */
    struct cursor in = method->code;
    for (struct instruction at; instruction_next(method->code, &in, &at);) {
        if (has_frame && frames.offset == at.offset) {
            awaiting = frames_unconstructed(&frames);
            has_frame = frames_next(&frames);
        }
        if (!awaiting)
            continue;
        cover(rewrite, start, at.offset);
        start = method->code.left - in.left;
        awaiting += at.opcode == OP_NEW;
        awaiting -= calls_constructor(method->pool, at);
    }
    cover(rewrite, start, method->code.left);
    return 0;
}

static int add_catch_all(struct rewrite *rewrite, uint32_t id)
{
    int error = 0;
    if (rewrite->method->is_constructor)
        error = cover_constructor(rewrite);
    else
        cover(rewrite, 0, rewrite->method->code.left);
    if (rewrite->catch_all) {
        put_exit_probe(&rewrite->code, rewrite->method->max_locals, id, rewrite->constants->threw);
        put_u8(&rewrite->code, OP_ATHROW);
    }
    return error;
}

/* False for what is left out: an unknown attribute may hold offsets, and no JVM reads it. */
static bool move_debug_table(struct layout *layout, struct cursor name, struct cursor in,
                             struct jp_buffer *out)
{
    if (cursor_is(name, "RuntimeVisibleTypeAnnotations") ||
        cursor_is(name, "RuntimeInvisibleTypeAnnotations"))
        return annotations_move(layout, in, out);
    const bool has_ranges =
        cursor_is(name, "LocalVariableTable") || cursor_is(name, "LocalVariableTypeTable");
    if (!has_ranges && !cursor_is(name, "LineNumberTable"))
        return false;
    layout_move_table(layout, &in, has_ranges, has_ranges ? 6 : 2, out);
    return true;
}

static uint32_t move_debug_tables(struct rewrite *rewrite, struct jp_buffer *out)
{
    uint32_t count = 0;
    struct cursor in = rewrite->method->attributes;
    for (uint32_t left = cursor_u16(&in); left; left--) {
        const uint32_t name_index = cursor_u16(&in);
        const struct cursor name = pool_text(rewrite->method->pool, name_index);
        const struct cursor body = cursor_take(&in, cursor_u32(&in));
        JP_AUTO_BUFFER struct jp_buffer table = {0};
        if (move_debug_table(&rewrite->layout, name, body, &table)) {
            put_attribute(out, name_index, &table);
            count++;
        }
    }
    return count;
}

static int put_attributes(struct rewrite *rewrite, struct jp_buffer *out)
{
    JP_AUTO_BUFFER struct jp_buffer attributes = {0};
    uint32_t count = move_debug_tables(rewrite, &attributes);
    if (rewrite->method->class_version >= FIRST_VERSION_WITH_FRAMES) {
        JP_AUTO_BUFFER struct jp_buffer table = {0};
        const int error = frames_write(rewrite->method, &rewrite->layout, rewrite->catch_all,
                                       rewrite->constants->throwable, &table);
        if (error)
            return error;
        put_attribute(&attributes, rewrite->constants->stack_map_name, &table);
        count++;
    }
    put_u16(out, count);
    put_buffer(out, &attributes);
    if (rewrite->layout.bad_offset)
        return -EBADMSG;
    return count > UINT16_MAX ? -E2BIG : 0;
}

int method_write_code(const struct method *method, const struct probe_constants *constants,
                      uint32_t id, struct jp_buffer *out)
{
    __attribute__((cleanup(rewrite_free))) struct rewrite rewrite = {.method = method,
                                                                     .constants = constants};
    int error = put_entry(&rewrite);
    if (!error)
        error = move_code(&rewrite, id);
    if (error)
        return error;
    move_handlers(&rewrite);
    error = method->only_captures ? 0 : add_catch_all(&rewrite, id);
    if (error)
        return error;

    const uint32_t max_stack = JP_MAX(method->max_stack, 1) + PROBE_STACK;
    const uint32_t max_locals = method->max_locals + START_SLOTS;
    const size_t handler_count = rewrite.handlers.size / HANDLER_SIZE;
    if (max_stack > UINT16_MAX || max_locals > UINT16_MAX || rewrite.code.size > UINT16_MAX ||
        handler_count > UINT16_MAX)
        return -E2BIG;
    put_u16(out, max_stack);
    put_u16(out, max_locals);
    put_u32(out, (uint32_t)rewrite.code.size);
    put_buffer(out, &rewrite.code);
    put_u16(out, (uint32_t)handler_count);
    put_buffer(out, &rewrite.handlers);
    error = put_attributes(&rewrite, out);
    return out->failed ? -ENOMEM : error;
}
