#include "bytecode/method.h"

#include <errno.h>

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
