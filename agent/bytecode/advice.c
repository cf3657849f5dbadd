/*
 * An advised method reads as if it had been written so:
 *
 *     Object savedThis = this, savedArgument = argument, value = null;
 *     guarded { value = Advice.enter(this, argument); }
 *     try {
 *         ... guarded { Advice.exit(savedThis, value, result, null); } return result; ...
 *     } catch (any thrown) {
 *         guarded { Advice.exit(savedThis, value, null, thrown); }
 *         throw thrown;
 *     }
 *
 * `guarded` hands what is thrown to Failure.failed(), and drops what that throws in turn: the stack
 * may be full, or the method's class loader may refuse to load our classes. The guards come first
 * in the exception table, so the method's own handlers never see such an exception.
 */
#include "bytecode/advice.h"

#include "bytecode/capture.h"
#include "bytecode/new_code.h"

#include <errno.h>

#define OBJECT "Ljava/lang/Object;"

/* In the order of each family of opcodes, such as iload to aload. */
enum value_kind {
    KIND_INT,
    KIND_LONG,
    KIND_FLOAT,
    KIND_DOUBLE,
    KIND_REFERENCE,
    KIND_VOID,
};

enum {
    PARAMETERS = 10, /* `this`, and nine arguments. */
    OUTCOME_SLOTS = 2,
};

struct local {
    char letter; /* The first of its descriptor, or 0 if there is no such local. */
    uint32_t slot;
};

enum moment {
    AT_ENTRY,
    AT_RETURN,
    AT_THROW,
};

struct advised {
    struct new_code new;
    const struct hook *hook;
    uint32_t advice_class;
    uint32_t failed; /* That method's constant. */
    struct frame_type object;
    struct frame_type throwable;
    struct frame_type result_type; /* TOP for void. */

    struct local saved[PARAMETERS];
    struct local value;
    struct local result; /* What is thrown takes the same slot. */
    uint32_t added_slots;
    bool lacks_operand;
};

static void advised_free(struct advised *advised)
{
    new_code_free(&advised->new);
}

static enum value_kind kind_of(struct local local)
{
    switch (local.letter) {
    case 'J':
        return KIND_LONG;
    case 'F':
        return KIND_FLOAT;
    case 'D':
        return KIND_DOUBLE;
    case 'L':
    case '[':
        return KIND_REFERENCE;
    case 'V':
    case 0:
        return KIND_VOID;
    default:
        return KIND_INT;
    }
}

static void put_load(struct jp_buffer *out, struct local local)
{
    if (kind_of(local) != KIND_VOID)
        put_local_access(out, OP_ILOAD + kind_of(local), local.slot);
}

static void put_store(struct jp_buffer *out, struct local local)
{
    if (kind_of(local) != KIND_VOID)
        put_local_access(out, OP_ISTORE + kind_of(local), local.slot);
}

static void put_zero(struct jp_buffer *out, struct local local)
{
    static const uint8_t zeros[] = {OP_ICONST_0, OP_LCONST_0,    OP_FCONST_0,
                                    OP_DCONST_0, OP_ACONST_NULL, OP_NOP};
    put_u8(out, zeros[kind_of(local)]);
}

static void put_type_name(struct jp_buffer *descriptor, struct local local)
{
    if (kind_of(local) == KIND_REFERENCE)
        put_bytes(descriptor, cursor_of_text(OBJECT));
    else
        put_u8(descriptor, kind_of(local) == KIND_VOID ? 'V' : (uint8_t)local.letter);
}

static struct local add_local(struct advised *advised, char letter)
{
    static const uint8_t tags[] = {TYPE_INTEGER, TYPE_LONG, TYPE_FLOAT, TYPE_DOUBLE};
    const struct local local = {letter, advised->new.method->max_locals + advised->added_slots};
    const enum value_kind kind = kind_of(local);
    advised->added_slots += kind == KIND_LONG || kind == KIND_DOUBLE ? 2 : 1;
    frames_add_local(&advised->new.frames,
                     kind >= KIND_REFERENCE ? advised->object : (struct frame_type){tags[kind], 0});
    return local;
}

/* 0 for `this`, an argument's number, or -1 for any other operand. */
static int parameter_number(char operand)
{
    if (operand == 't')
        return 0;
    return operand >= '1' && operand <= '9' ? operand - '0' : -1;
}

static struct local parameter(const struct method *method, int number)
{
    if (number == 0)
        return (struct local){method->is_static ? 0 : 'L', 0};
    uint32_t slot;
    struct cursor type = capture_find(method, (uint32_t)number, &slot);
    return (struct local){(char)cursor_u8(&type), slot};
}

/* Loads one operand, and returns what it is. */
static struct local put_operand(const struct advised *advised, char operand, enum moment moment,
                                struct jp_buffer *out)
{
    const struct method *method = advised->new.method;
    const int number = parameter_number(operand);
    struct local local = {0};
    if (moment == AT_ENTRY) {
        if (number > 0 || (number == 0 && !method->is_constructor))
            local = parameter(method, number);
    } else if (number >= 0) {
        local = advised->saved[number];
    } else if (operand == 'o' || operand == 'l') {
        local = advised->value;
    } else if (operand == 'r' || operand == 'x') {
        local = operand == 'r' ? advised->result : (struct local){'L', advised->result.slot};
        if ((operand == 'x') != (moment == AT_THROW)) {
            put_zero(out, local);
            return local;
        }
    }
    put_load(out, local);
    return local;
}

static void put_call(struct advised *advised, enum moment moment, struct jp_buffer *out)
{
    const struct advice *advice = moment == AT_ENTRY ? &advised->hook->enter : &advised->hook->exit;
    JP_AUTO_BUFFER struct jp_buffer descriptor = {0};
    put_u8(&descriptor, '(');
    for (const char *operand = advice->operands; *operand; operand++) {
        const struct local local = put_operand(advised, *operand, moment, out);
        advised->lacks_operand |= kind_of(local) == KIND_VOID;
        put_type_name(&descriptor, local);
    }
    put_u8(&descriptor, ')');
    put_type_name(&descriptor, moment == AT_ENTRY ? advised->value : (struct local){0});
    put_u8(&descriptor, 0);
    out->failed |= descriptor.failed;
    if (!descriptor.failed)
        put_instruction(out, OP_INVOKESTATIC,
                        pool_add_method(advised->new.method->pool, advised->advice_class,
                                        advice->method, descriptor.data));
}

/* Follows the new_code_catch() of what is guarded. Each of its two handlers ends with `go_on`. */
static void put_guard(struct advised *advised, struct added_frame frame,
                      const struct jp_buffer *go_on)
{
    struct new_code *new = &advised->new;
    frame.stack = advised->throwable;
    new_code_add_frame(new, frame);
    const size_t start = new->code.size;
    put_instruction(&new->code, OP_INVOKESTATIC, advised->failed);
    const size_t end = new->code.size;
    put_buffer(&new->code, go_on);

    new_code_catch(new, start, end);
    new_code_add_frame(new, frame);
    put_u8(&new->code, OP_POP);
    put_buffer(&new->code, go_on);
}

/* The method may assign to its parameters, or reuse their slots. */
static void save_exit_operands(struct advised *advised)
{
    const struct method *method = advised->new.method;
    struct jp_buffer *out = &advised->new.code;
    for (const char *operand = advised->hook->exit.operands; *operand; operand++) {
        const int number = parameter_number(*operand);
        if (number == 0 && method->is_constructor) {
            advised->saved[0] = parameter(method, 0); /* No copy of it would become constructed. */
        } else if (number >= 0 && !advised->saved[number].letter) {
            const struct local original = parameter(method, number);
            if (kind_of(original) == KIND_VOID)
                continue;
            advised->saved[number] = add_local(advised, original.letter);
            put_load(out, original);
            put_store(out, advised->saved[number]);
        } else if ((*operand == 'o' || *operand == 'l') && !advised->value.letter) {
            advised->value = add_local(advised, *operand == 'o' ? 'L' : 'J');
            put_zero(out, advised->value);
            put_store(out, advised->value);
        }
    }
}

static void put_entry(struct advised *advised)
{
    struct new_code *new = &advised->new;
    const size_t start = new->code.size;
    put_call(advised, AT_ENTRY, &new->code);
    put_store(&new->code, advised->value);
    JP_AUTO_BUFFER struct jp_buffer jump = {0};
    put_jump(&jump, OP_GOTO);

    const size_t after_call = put_jump(&new->code, OP_GOTO);
    new_code_catch(new, start, after_call);
    put_guard(advised, (struct added_frame){.locals = FRAME_AT_ENTRY}, &jump);
    const struct added_frame *second_handler = &new->frames.items[new->frames.count - 1];
    land_jump(&new->code, after_call);
    land_jump(&new->code, second_handler->offset - jump.size);
    land_jump(&new->code, new->code.size - jump.size);
    new_code_add_frame(new, (struct added_frame){.locals = FRAME_AT_ENTRY});
    put_u8(&new->code, OP_NOP); /* The old code may start with a frame of its own. */
}

static void read_result_type(struct advised *advised)
{
    const struct method *method = advised->new.method;
    struct cursor in = method->descriptor;
    while (in.left && cursor_u8(&in) != ')')
        continue;
    struct cursor type = in;
    advised->result =
        (struct local){(char)cursor_u8(&type), method->max_locals + advised->added_slots};
    if (kind_of(advised->result) != KIND_VOID)
        advised->result_type = frame_type_read(&in, method->pool);
}

/* The call lies between `call_start` and `call_end` of what goes before each return. */
static void guard_returns(struct advised *advised, size_t call_start, size_t call_end)
{
    struct new_code *new = &advised->new;
    bool returns = false;
    struct cursor in = new->method->code;
    for (struct instruction at; instruction_next(new->method->code, &in, &at);) {
        if (!is_return(at.opcode))
            continue;
        const uint32_t place = layout_place(&new->layout, at.offset);
        new_code_catch(new, place + call_start, place + call_end);
        returns = true;
    }
    JP_AUTO_BUFFER struct jp_buffer go_on = {0};
    put_load(&go_on, advised->result);
    put_u8(&go_on, OP_IRETURN + kind_of(advised->result));
    if (returns)
        put_guard(advised,
                  (struct added_frame){.locals = FRAME_AT_EXIT, .outcome = advised->result_type},
                  &go_on);
}

static void put_catch_all(struct advised *advised)
{
    struct new_code *new = &advised->new;
    const struct local thrown = {'L', advised->result.slot};
    JP_AUTO_BUFFER struct jp_buffer go_on = {0};
    put_load(&go_on, thrown);
    put_u8(&go_on, OP_ATHROW);

    new_code_catch(new, layout_place(&new->layout, 0),
                   layout_place(&new->layout, (int64_t) new->method->code.left));
    new_code_add_frame(new,
                       (struct added_frame){.locals = FRAME_AT_EXIT, .stack = advised->throwable});
    put_store(&new->code, thrown);
    const size_t start = new->code.size;
    put_call(advised, AT_THROW, &new->code);
    const size_t end = new->code.size;
    put_buffer(&new->code, &go_on);
    new_code_catch(new, start, end);
    put_guard(advised, (struct added_frame){.locals = FRAME_AT_EXIT, .outcome = advised->throwable},
              &go_on);
}

static int put_body_with_exits(struct advised *advised)
{
    struct new_code *new = &advised->new;
    struct jp_buffer *exit = &new->insertions.exit;
    read_result_type(advised);
    put_store(exit, advised->result);
    const size_t call_start = exit->size;
    put_call(advised, AT_RETURN, exit);
    const size_t call_end = exit->size;
    put_load(exit, advised->result);

    const int error = new_code_move_body(new);
    if (error)
        return error;
    guard_returns(advised, call_start, call_end);
    new_code_move_handlers(new);
    if (!new->method->is_constructor)
        put_catch_all(advised);
    return 0;
}

static int put_plain_body(struct new_code *new)
{
    const int error = new_code_move_body(new);
    if (!error)
        new_code_move_handlers(new);
    return error;
}

static uint32_t stack_for(const struct advice *advice)
{
    return advice->method ? 2 * (uint32_t)strlen(advice->operands) + 2 : 0;
}

int advise_method(const struct method *method, const struct hook *hook, const char *advice_class,
                  struct jp_buffer *out)
{
    struct pool *pool = method->pool;
    __attribute__((cleanup(advised_free))) struct advised advised = {.new.method = method,
                                                                     .hook = hook};
    advised.advice_class = pool_add_class(pool, cursor_of_text(advice_class));
    const uint32_t failure_class = pool_add_class(pool, cursor_of_text(ADVICE_FAILURE_CLASS));
    advised.failed = pool_add_method(pool, failure_class, "failed", "(Ljava/lang/Throwable;)V");
    advised.object = frame_type_of_class(pool, "java/lang/Object");
    advised.throwable = frame_type_of_class(pool, "java/lang/Throwable");

    if (hook->exit.method)
        save_exit_operands(&advised);
    if (hook->enter.method)
        put_entry(&advised);
    const int error =
        hook->exit.method ? put_body_with_exits(&advised) : put_plain_body(&advised.new);
    if (error || advised.lacks_operand)
        return error ? error : -EINVAL;
    const uint32_t stack = JP_MAX(stack_for(&hook->enter), stack_for(&hook->exit));
    return new_code_write(&advised.new, stack, advised.added_slots + OUTCOME_SLOTS, out);
}
