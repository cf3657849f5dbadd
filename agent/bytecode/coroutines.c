#include "bytecode/coroutines.h"

#include "bytecode/instructions.h"

#define SUSPEND_ENDING "Lkotlin/coroutines/Continuation;)Ljava/lang/Object;"
#define SIGN_BIT 0x80000000U

bool is_suspend_function(struct cursor descriptor)
{
    cursor_take(&descriptor, descriptor.left - strlen(SUSPEND_ENDING));
    return cursor_is(descriptor, SUSPEND_ENDING);
}

static bool loads_sign_bit(const struct pool *pool, struct instruction at)
{
    return (at.opcode == OP_LDC || at.opcode == OP_LDC_W) &&
           pool_integer(pool, cursor_number(&at.operands, at.operands.left)) == SIGN_BIT;
}

/*
 * Looks for `completion instanceof C`, and then `c.label & SIGN_BIT`. It goes by no name and no
 * offset, since an obfuscator may have renamed the field, and another agent may have added code.
 */
struct state_machine find_state_machine(const struct pool *pool, struct cursor code)
{
    struct instruction before[2] = {0};
    uint32_t tested = 0;
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);) {
        if (at.opcode == OP_IAND && before[0].opcode == OP_GETFIELD &&
            loads_sign_bit(pool, before[1])) {
            const uint32_t field = cursor_u16(&before[0].operands);
            if (tested && pool_field_owner(pool, field) == tested)
                return (struct state_machine){tested, field};
        }
        before[0] = before[1];
        before[1] = at;
        if (at.opcode == OP_INSTANCEOF)
            tested = cursor_u16(&at.operands);
    }
    return (struct state_machine){0};
}

uint32_t find_resumption(const struct pool *pool, struct cursor code)
{
    struct cursor in = code;
    for (struct instruction at; instruction_next(code, &in, &at);) {
        const uint32_t callee = at.opcode == OP_INVOKEVIRTUAL ? cursor_u16(&at.operands) : 0;
        if (cursor_is(pool_method_name(pool, callee), "invokeSuspend") &&
            cursor_is(pool_method_descriptor(pool, callee),
                      "(Ljava/lang/Object;)Ljava/lang/Object;"))
            return at.offset;
    }
    return 0;
}
