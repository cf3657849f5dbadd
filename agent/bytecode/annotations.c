#include "bytecode/annotations.h"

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

bool annotations_move(const struct layout *layout, struct cursor in, struct jp_buffer *out)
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
