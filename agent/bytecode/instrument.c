#include "bytecode/instrument.h"

#include "bytecode/capture.h"
#include "bytecode/coroutines.h"
#include "bytecode/frames.h"
#include "bytecode/instructions.h"

#include <errno.h>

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

static void move_target(struct layout *layout, struct cursor *in, struct jp_buffer *out)
{
    const uint32_t type = cursor_u8(in);
    put_u8(out, type);
    if (type == TARGET_LOCAL_VARIABLE || type == TARGET_RESOURCE_VARIABLE) {
        layout_move_table(layout, in, true, 2, out);
    } else if (type == TARGET_EXCEPTION_PARAMETER) {
        put_u16(out, cursor_u16(in)); /* Handlers keep their indexes. */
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
static bool annotations_move(const struct layout *layout, struct cursor in, struct jp_buffer *out)
{
    struct layout own = *layout; /* So that a bad offset here does not condemn the method. */
    uint32_t left = cursor_u16(&in);
    put_u16(out, left);
    for (; left && !in.failed; left--) {
        move_target(&own, &in, out);
        const struct cursor rest = in;
        cursor_take(&in, (size_t)cursor_u8(&in) * 2); /* The path into the type. */
        skip_annotation(&in);
        put_bytes(out, cursor_since(&in, rest));
    }
    return !in.failed && !in.left && !own.bad_offset;
}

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
 *
 * A call of a suspend function (see coroutines.h) can outlast the method's return, and its state
 * machine is entered more than once. So in place of `start` it has an object, or null if this entry
 * only resumes a call:
 *
 *     Object call = null;
 *     if (!(completion instanceof Machine && ((Machine) completion).label < 0)) {
 *         ... capture the arguments ...
 *         call = SuspendCall.begin(completion, id, Probe.enter());
 *     }
 *     try {
 *         ... SuspendCall.returned(result, call); return result; ...
 *     } catch (any thrown) {
 *         SuspendCall.threw(call);
 *         throw thrown;
 *     }
 */

enum {
    START_SLOTS = 2,
    PROBE_STACK = 3,
};

struct rewrite {
    const struct method *method;
    const struct probe_constants *constants;
    uint32_t id;
    uint32_t suspend_call; /* That class's constant; 0 unless this is a suspend function. */
    struct insertions insertions;
    struct layout layout;
    struct jp_buffer code;
    struct jp_buffer handlers;
    struct probe_frames frames; /* There is no handler if it would cover nothing. */
};

static void rewrite_free(struct rewrite *rewrite)
{
    layout_free(&rewrite->layout);
    jp_buffer_free(&rewrite->insertions.exit);
    jp_buffer_free(&rewrite->insertions.hook);
    jp_buffer_free(&rewrite->code);
    jp_buffer_free(&rewrite->handlers);
}

static void put_local_access(struct jp_buffer *out, enum opcode opcode, uint32_t slot)
{
    if (slot > UINT8_MAX)
        put_u8(out, OP_WIDE);
    put_u8(out, opcode);
    put_number(out, slot, slot > UINT8_MAX ? 2 : 1);
}

static void put_instruction(struct jp_buffer *out, enum opcode opcode, uint32_t operand)
{
    put_u8(out, opcode);
    put_u16(out, operand);
}

/* Returns the jump's offset, for land_jump(). */
static size_t put_jump(struct jp_buffer *out, enum opcode opcode)
{
    const size_t offset = out->size;
    put_instruction(out, opcode, 0);
    return offset;
}

/* Makes the jump lead to the next instruction, and returns that one's offset. */
static uint32_t land_jump(struct jp_buffer *out, size_t jump)
{
    if (!out->failed) {
        out->data[jump + 1] = (char)((out->size - jump) >> 8);
        out->data[jump + 2] = (char)(out->size - jump);
    }
    return (uint32_t)out->size;
}

static void put_exit_probe(struct rewrite *rewrite, bool threw, struct jp_buffer *out)
{
    const struct method *method = rewrite->method;
    if (!rewrite->suspend_call) {
        put_local_access(out, OP_LLOAD, method->max_locals);
        put_instruction(out, OP_SIPUSH, rewrite->id);
        put_instruction(out, OP_INVOKESTATIC,
                        threw ? rewrite->constants->threw : rewrite->constants->returned);
        return;
    }
    if (!threw)
        put_u8(out, OP_DUP);
    put_local_access(out, OP_ALOAD, method->max_locals);
    const char *descriptor =
        threw ? "(Ljava/lang/Object;)V" : "(Ljava/lang/Object;Ljava/lang/Object;)V";
    put_instruction(out, OP_INVOKESTATIC,
                    pool_add_method(method->pool, rewrite->suspend_call,
                                    threw ? "threw" : "returned", descriptor));
}

static int put_captures(struct rewrite *rewrite, uint32_t *enter)
{
    const struct method *method = rewrite->method;
    *enter = rewrite->constants->enter;
    if (!method->captures)
        return 0;
    const uint32_t owner = pool_add_class(method->pool, cursor_of_text(method->counting_class));
    if (!method->is_untimed)
        *enter = pool_add_method(method->pool, owner, "enter", "()J");
    return capture_write(method, method->captures, owner, &rewrite->code);
}

/* A method that is not timed sets `start` too, so that frames are of one kind. */
static int put_entry(struct rewrite *rewrite)
{
    uint32_t enter;
    const int error = put_captures(rewrite, &enter);
    if (rewrite->method->is_untimed)
        put_u8(&rewrite->code, OP_LCONST_0);
    else
        put_instruction(&rewrite->code, OP_INVOKESTATIC, enter);
    put_local_access(&rewrite->code, OP_LSTORE, rewrite->method->max_locals);
    return error;
}

static bool put_completion(struct rewrite *rewrite)
{
    const uint32_t last = capture_parameter_count(rewrite->method->descriptor);
    return capture_load(rewrite->method, last, &rewrite->code) != NULL;
}

/* Returns the offset of the jump that a resumption takes, with null on the stack. */
static size_t put_resumption_test(struct rewrite *rewrite, struct state_machine machine)
{
    struct jp_buffer *out = &rewrite->code;
    put_completion(rewrite);
    put_instruction(out, OP_INSTANCEOF, machine.class);
    const size_t if_other_class = put_jump(out, OP_IFEQ);
    put_completion(rewrite);
    put_instruction(out, OP_CHECKCAST, machine.class);
    put_instruction(out, OP_GETFIELD, machine.label);
    const size_t if_recursion = put_jump(out, OP_IFGE);
    put_u8(out, OP_ACONST_NULL);
    const size_t resumption = put_jump(out, OP_GOTO);
    land_jump(out, if_other_class);
    rewrite->frames.first_call = land_jump(out, if_recursion);
    return resumption;
}

static int put_suspend_entry(struct rewrite *rewrite)
{
    const struct method *method = rewrite->method;
    struct jp_buffer *out = &rewrite->code;
    rewrite->suspend_call = pool_add_class(method->pool, cursor_of_text(SUSPEND_CALL_CLASS));
    rewrite->frames.local_class = pool_add_class(method->pool, cursor_of_text("java/lang/Object"));
    const struct state_machine machine = find_state_machine(method->pool, method->code);
    const size_t resumption = machine.class ? put_resumption_test(rewrite, machine) : 0;

    uint32_t enter;
    const int error = put_captures(rewrite, &enter);
    if (error)
        return error;
    if (method->is_untimed) {
        put_u8(out, OP_ACONST_NULL);
    } else {
        if (!put_completion(rewrite))
            return -EBADMSG;
        put_instruction(out, OP_SIPUSH, rewrite->id);
        put_instruction(out, OP_INVOKESTATIC, enter);
        put_instruction(out, OP_INVOKESTATIC,
                        pool_add_method(method->pool, rewrite->suspend_call, "begin",
                                        "(Ljava/lang/Object;IJ)Ljava/lang/Object;"));
    }
    if (machine.class)
        rewrite->frames.store = land_jump(out, resumption);
    put_local_access(out, OP_ASTORE, method->max_locals);
    return 0;
}

/* The stack holds the continuation and the result that it is about to get. */
static void put_resumption_hook(const struct method *method, struct jp_buffer *out)
{
    const uint32_t owner = pool_add_class(method->pool, cursor_of_text(SUSPEND_CALL_CLASS));
    put_u8(out, OP_DUP2);
    put_instruction(out, OP_INVOKESTATIC,
                    pool_add_method(method->pool, owner, "resuming",
                                    "(Ljava/lang/Object;Ljava/lang/Object;)V"));
}

static int move_code(struct rewrite *rewrite)
{
    const struct method *method = rewrite->method;
    struct insertions *insertions = &rewrite->insertions;
    insertions->entry_size = rewrite->code.size;
    if (!method->is_untimed)
        put_exit_probe(rewrite, false, &insertions->exit);
    insertions->hook_offset = method->resumption;
    if (method->resumption)
        put_resumption_hook(method, &insertions->hook);
    const int error =
        layout_plan(&rewrite->layout, method->code, insertions, method->stack_map.left > 0);
    return error ? error : layout_write(&rewrite->layout, &rewrite->code);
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
    rewrite->frames.handler = (uint32_t)rewrite->code.size;
    put_u16(&rewrite->handlers, layout_place(&rewrite->layout, (int64_t)start));
    put_u16(&rewrite->handlers, layout_place(&rewrite->layout, (int64_t)end));
    put_u16(&rewrite->handlers, rewrite->frames.handler);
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

static int add_catch_all(struct rewrite *rewrite)
{
    int error = 0;
    if (rewrite->method->is_constructor)
        error = cover_constructor(rewrite);
    else
        cover(rewrite, 0, rewrite->method->code.left);
    if (rewrite->frames.handler) {
        put_exit_probe(rewrite, true, &rewrite->code);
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
        const int error = frames_write(rewrite->method, &rewrite->layout, &rewrite->frames, &table);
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

int instrument_method(const struct method *method, const struct probe_constants *constants,
                      uint32_t id, struct jp_buffer *out)
{
    __attribute__((cleanup(rewrite_free))) struct rewrite rewrite = {.method = method,
                                                                     .constants = constants,
                                                                     .id = id,
                                                                     .frames.throwable =
                                                                         constants->throwable};
    int error =
        is_suspend_function(method->descriptor) ? put_suspend_entry(&rewrite) : put_entry(&rewrite);
    if (!error)
        error = move_code(&rewrite);
    if (error)
        return error;
    move_handlers(&rewrite);
    error = method->is_untimed ? 0 : add_catch_all(&rewrite);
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
