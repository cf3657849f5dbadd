#include "bytecode/capture.h"

#include "bytecode/instructions.h"

#include <errno.h>

struct parameter_type {
    const char *letters; /* With which it may start in a descriptor. */
    const char *count_descriptor;
    enum opcode load;
    uint32_t slots;
};

static const struct parameter_type types[] = {
    {"Z", "(IZ)V", OP_ILOAD, 1},
    {"C", "(IC)V", OP_ILOAD, 1},
    {"BSI", "(II)V", OP_ILOAD, 1},
    {"J", "(IJ)V", OP_LLOAD, 2},
    {"F", "(IF)V", OP_FLOAD, 1},
    {"D", "(ID)V", OP_DLOAD, 2},
    {"L[", "(ILjava/lang/Object;)V", OP_ALOAD, 1},
};

/* NULL after the last one. */
static const struct parameter_type *next_parameter(struct cursor *in)
{
    const uint32_t first = cursor_u8(in);
    uint32_t letter = first;
    while (letter == '[')
        letter = cursor_u8(in);
    if (letter == 'L')
        while (!in->failed && letter != ';')
            letter = cursor_u8(in);
    for (size_t i = 0; first && !in->failed && i < JP_COUNT(types); i++)
        if (strchr(types[i].letters, (int)first))
            return &types[i];
    return NULL;
}

uint32_t capture_parameter_count(struct cursor descriptor)
{
    uint32_t count = 0;
    cursor_u8(&descriptor);
    while (next_parameter(&descriptor))
        count++;
    return count;
}

struct cursor capture_find(const struct method *method, uint32_t argument, uint32_t *slot)
{
    struct cursor in = method->descriptor;
    cursor_u8(&in);
    *slot = !method->is_static;
    for (; argument > 1; argument--) {
        const struct parameter_type *type = next_parameter(&in);
        if (!type)
            return (struct cursor){.failed = true};
        *slot += type->slots;
    }
    const struct cursor start = in;
    return next_parameter(&in) ? cursor_since(&in, start) : (struct cursor){.failed = true};
}

const char *capture_load(const struct method *method, uint32_t argument, struct jp_buffer *out)
{
    uint32_t slot;
    struct cursor in = capture_find(method, argument, &slot);
    const struct parameter_type *type = next_parameter(&in);
    if (!type || slot > UINT8_MAX)
        return NULL;
    put_u8(out, type->load);
    put_u8(out, slot);
    return type->count_descriptor;
}

int capture_write(const struct method *method, const struct captures *captures, uint32_t owner,
                  struct jp_buffer *out)
{
    for (size_t i = 0; i < captures->count; i++) {
        const struct capture *capture = &captures->items[i];
        put_u8(out, OP_SIPUSH);
        put_u16(out, capture->id);
        const char *descriptor =
            capture->argument ? capture_load(method, capture->argument, out) : "(I)V";
        if (!descriptor)
            return -EBADMSG;
        put_u8(out, OP_INVOKESTATIC);
        put_u16(out, pool_add_method(method->pool, owner, "count", descriptor));
    }
    return 0;
}
