#include "jvmpulse/descriptor.h"

#include <string.h>

const char *jp_primitive_name(char code)
{
    static const char codes[] = "ZBCSIJFD";
    static const char *const names[] = {"boolean", "byte", "char",  "short",
                                        "int",     "long", "float", "double"};
    const char *found = code ? strchr(codes, code) : NULL;
    return found ? names[found - codes] : NULL;
}

/* Returns what follows the type at `at`, or NULL if there is none. */
static const char *put_type(struct jp_buffer *out, const char *at, const char *end)
{
    size_t dimensions = 0;
    for (; at < end && *at == '['; at++)
        dimensions++;
    if (at == end)
        return NULL;
    if (*at == 'L') {
        for (at++; at < end && *at != ';'; at++)
            jp_buffer_append(out, *at == '/' ? "." : at, 1);
    } else if (jp_primitive_name(*at)) {
        jp_buffer_puts(out, jp_primitive_name(*at));
    } else {
        return NULL;
    }
    while (dimensions--)
        jp_buffer_puts(out, "[]");
    return at < end ? at + 1 : NULL;
}

void jp_put_parameter_types(struct jp_buffer *out, const char *descriptor, size_t size)
{
    const char *end = descriptor + size;
    const char *at = size > 0 && *descriptor == '(' ? descriptor + 1 : NULL;
    JP_AUTO_BUFFER struct jp_buffer types = {0};
    jp_buffer_puts(&types, "(");
    while (at && at < end && *at != ')') {
        if (at > descriptor + 1)
            jp_buffer_puts(&types, ",");
        at = put_type(&types, at, end);
    }
    jp_buffer_puts(&types, ")");
    out->failed |= types.failed;
    if (at && at < end)
        jp_buffer_append(out, types.data, types.size);
    else
        jp_buffer_append(out, descriptor, size);
}
