#include "bytecode/instrument.h"

#include "bytecode/capture.h"
#include "bytecode/coroutines.h"
#include "bytecode/new_code.h"

#include <errno.h>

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
 * Arguments are captured before all this, and a method that only captures them has no probe.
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
    struct new_code new;
};

static void rewrite_free(struct rewrite *rewrite)
{
    new_code_free(&rewrite->new);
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
    return capture_write(method, method->captures, owner, &rewrite->new.code);
}

/* A method that is not timed sets `start` too, so that frames are of one kind. */
static int put_entry(struct rewrite *rewrite)
{
    uint32_t enter;
    const int error = put_captures(rewrite, &enter);
    if (rewrite->method->is_untimed)
        put_u8(&rewrite->new.code, OP_LCONST_0);
    else
        put_instruction(&rewrite->new.code, OP_INVOKESTATIC, enter);
    put_local_access(&rewrite->new.code, OP_LSTORE, rewrite->method->max_locals);
    frames_add_local(&rewrite->new.frames, (struct frame_type){TYPE_LONG, 0});
    return error;
}

static bool put_completion(struct rewrite *rewrite)
{
    const uint32_t last = capture_parameter_count(rewrite->method->descriptor);
    return capture_load(rewrite->method, last, &rewrite->new.code) != NULL;
}

/* Returns the offset of the jump that a resumption takes, with null on the stack. */
static size_t put_resumption_test(struct rewrite *rewrite, struct state_machine machine)
{
    struct jp_buffer *out = &rewrite->new.code;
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
    land_jump(out, if_recursion);
    new_code_add_frame(&rewrite->new, (struct added_frame){.locals = FRAME_OF_PARAMETERS});
    return resumption;
}

static int put_suspend_entry(struct rewrite *rewrite)
{
    const struct method *method = rewrite->method;
    struct jp_buffer *out = &rewrite->new.code;
    rewrite->suspend_call = pool_add_class(method->pool, cursor_of_text(SUSPEND_CALL_CLASS));
    const struct frame_type object = frame_type_of_class(method->pool, "java/lang/Object");
    frames_add_local(&rewrite->new.frames, object);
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
    if (machine.class) {
        land_jump(out, resumption);
        new_code_add_frame(&rewrite->new,
                           (struct added_frame){.locals = FRAME_OF_PARAMETERS, .stack = object});
    }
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
    struct insertions *insertions = &rewrite->new.insertions;
    if (!method->is_untimed)
        put_exit_probe(rewrite, false, &insertions->exit);
    insertions->hook_offset = method->resumption;
    if (method->resumption)
        put_resumption_hook(method, &insertions->hook);
    return new_code_move_body(&rewrite->new);
}

/* Sends what is thrown between two old offsets to the catch-all, which follows the code. */
static void cover(struct rewrite *rewrite, size_t start, size_t end)
{
    struct layout *layout = &rewrite->new.layout;
    if (start != end)
        new_code_catch(&rewrite->new, layout_place(layout, (int64_t)start),
                       layout_place(layout, (int64_t)end));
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
    const size_t handlers_before = rewrite->new.handlers.size;
    int error = 0;
    if (rewrite->method->is_constructor)
        error = cover_constructor(rewrite);
    else
        cover(rewrite, 0, rewrite->method->code.left);
    if (rewrite->new.handlers.size > handlers_before) {
        const struct frame_type thrown = {TYPE_OBJECT, rewrite->constants->throwable};
        new_code_add_frame(&rewrite->new,
                           (struct added_frame){.locals = FRAME_AT_EXIT, .stack = thrown});
        put_exit_probe(rewrite, true, &rewrite->new.code);
        put_u8(&rewrite->new.code, OP_ATHROW);
    }
    return error;
}

int instrument_method(const struct method *method, const struct probe_constants *constants,
                      uint32_t id, struct jp_buffer *out)
{
    __attribute__((cleanup(rewrite_free))) struct rewrite rewrite = {
        .method = method, .constants = constants, .id = id, .new.method = method};
    int error =
        is_suspend_function(method->descriptor) ? put_suspend_entry(&rewrite) : put_entry(&rewrite);
    if (!error)
        error = move_code(&rewrite);
    if (error)
        return error;
    new_code_move_handlers(&rewrite.new);
    error = method->is_untimed ? 0 : add_catch_all(&rewrite);
    return error ? error : new_code_write(&rewrite.new, PROBE_STACK, START_SLOTS, out);
}
