#include "bytecode/frames.h"

#include <errno.h>

enum frame_kind {
    FRAME_ONE_ITEM = 64,
    FRAME_RESERVED = 128,
    FRAME_ONE_ITEM_EXTENDED = 247,
    FRAME_SAME_EXTENDED = 251, /* Chop frames lie below it, and append frames above. */
    FRAME_FULL = 255,
};

/* Full frames can be far larger than the compact ones that they replace. */
enum {
    MAX_TABLE_BYTES = 4 << 20
};

static struct frame_type read_type(struct cursor *in)
{
    const uint32_t tag = cursor_u8(in);
    in->failed |= tag > TYPE_UNINITIALIZED;
    return (struct frame_type){tag, tag >= TYPE_OBJECT ? cursor_u16(in) : 0};
}

static void add_local(struct frames *frames, struct frame_type type)
{
    if (frames->local_count < frames->capacity)
        frames->locals[frames->local_count++] = type;
    else
        frames->in.failed = true;
}

struct frame_type frame_type_read(struct cursor *in, struct pool *pool)
{
    const struct cursor start = *in;
    uint32_t letter = cursor_u8(in);
    const bool is_array = letter == '[';
    while (letter == '[')
        letter = cursor_u8(in);
    if (letter == 'L')
        while (cursor_u8(in) != ';' && !in->failed)
            continue;

    struct cursor name = cursor_since(in, start);
    if (letter == 'L' && !is_array) {
        cursor_u8(&name);
        name = cursor_take(&name, name.left - 1);
    }
    if (letter == 'L' || is_array)
        return (struct frame_type){TYPE_OBJECT, pool_add_class(pool, name)};
    if (letter == 'J' || letter == 'D')
        return (struct frame_type){letter == 'J' ? TYPE_LONG : TYPE_DOUBLE, 0};
    return (struct frame_type){letter == 'F' ? TYPE_FLOAT : TYPE_INTEGER, 0};
}

/* Without `needs_locals`, a method that has no frames adds nothing to the pool. */
static int open_frames(struct frames *frames, const struct method *method, bool needs_locals)
{
    *frames =
        (struct frames){.in = method->stack_map, .capacity = method->max_locals, .offset = -1};
    frames->left = frames->in.left ? cursor_u16(&frames->in) : 0;
    if (!frames->left && !needs_locals)
        return 0;
    frames->locals = calloc(frames->capacity + 1, sizeof(*frames->locals));
    if (!frames->locals)
        return -ENOMEM;

    if (method->is_constructor)
        add_local(frames, (struct frame_type){TYPE_UNINITIALIZED_THIS, 0});
    else if (!method->is_static)
        add_local(frames, (struct frame_type){TYPE_OBJECT, method->this_class});
    struct cursor parameters = method->descriptor;
    cursor_u8(&parameters);
    while (parameters.left && *parameters.at != ')')
        add_local(frames, frame_type_read(&parameters, method->pool));
    return parameters.left && !frames->in.failed ? 0 : -EBADMSG;
}

int frames_open(struct frames *frames, const struct method *method)
{
    return open_frames(frames, method, false);
}

void frames_close(struct frames *frames)
{
    free(frames->locals);
}

static void read_locals(struct frames *frames, uint32_t kind)
{
    uint32_t added = 0;
    if (kind == FRAME_FULL) {
        frames->local_count = 0;
        added = cursor_u16(&frames->in);
    } else if (kind > FRAME_SAME_EXTENDED) {
        added = kind - FRAME_SAME_EXTENDED;
    } else if (FRAME_SAME_EXTENDED - kind <= frames->local_count) {
        frames->local_count -= FRAME_SAME_EXTENDED - kind;
    } else {
        frames->in.failed = true;
    }
    for (; added && !frames->in.failed; added--)
        add_local(frames, read_type(&frames->in));
}

bool frames_next(struct frames *frames)
{
    if (!frames->left)
        return false;
    frames->left--;
    struct cursor *in = &frames->in;
    const uint32_t kind = cursor_u8(in);
    in->failed |= kind >= FRAME_RESERVED && kind < FRAME_ONE_ITEM_EXTENDED;
    frames->offset += 1 + (kind < FRAME_RESERVED ? kind % FRAME_ONE_ITEM : cursor_u16(in));

    frames->same_locals = kind <= FRAME_ONE_ITEM_EXTENDED || kind == FRAME_SAME_EXTENDED;
    if (!frames->same_locals)
        read_locals(frames, kind);

    const bool one_item = kind >= FRAME_ONE_ITEM && kind <= FRAME_ONE_ITEM_EXTENDED;
    frames->stack_count = kind == FRAME_FULL ? cursor_u16(in) : one_item;
    const struct cursor stack = *in;
    for (uint32_t i = 0; i < frames->stack_count && !in->failed; i++)
        read_type(in);
    frames->stack = cursor_since(in, stack);
    return !in->failed;
}

uint32_t frames_unconstructed(const struct frames *frames)
{
    uint8_t seen[(UINT16_MAX + 1) / 8] = {0}; /* By the offset of the object's `new`. */
    uint32_t others = 0;
    bool has_this = false;
    struct cursor stack = frames->stack;
    for (uint32_t i = 0; i < frames->local_count + frames->stack_count; i++) {
        const struct frame_type type =
            i < frames->local_count ? frames->locals[i] : read_type(&stack);
        const uint8_t bit = 1U << (type.value % 8);
        has_this |= type.tag == TYPE_UNINITIALIZED_THIS;
        if (type.tag == TYPE_UNINITIALIZED && !(seen[type.value / 8] & bit)) {
            seen[type.value / 8] |= bit;
            others++;
        }
    }
    return has_this ? 1 + others : 0;
}

static void put_type(struct jp_buffer *out, struct layout *layout, struct frame_type type)
{
    put_u8(out, type.tag);
    if (type.tag == TYPE_OBJECT)
        put_u16(out, type.value);
    else if (type.tag == TYPE_UNINITIALIZED)
        put_u16(out, layout_place(layout, type.value));
}

struct frame_writer {
    struct jp_buffer *out;
    struct layout *layout;
    const struct added_frames *added;
    uint32_t after_previous;
    bool has_added_locals; /* The frame before had them. */
};

static void put_head(struct frame_writer *writer, enum frame_kind kind, uint32_t offset)
{
    put_u8(writer->out, kind);
    put_u16(writer->out, offset - writer->after_previous);
    writer->after_previous = offset + 1;
}

/* A frame's own locals, unusable ones up to those added, those, and `last` unless it is TOP. */
static bool put_full_locals(struct frame_writer *writer, const struct frames *frames,
                            struct frame_type last)
{
    uint32_t slots = 0;
    for (uint32_t i = 0; i < frames->local_count; i++)
        slots += frames->locals[i].tag == TYPE_LONG || frames->locals[i].tag == TYPE_DOUBLE ? 2 : 1;
    if (slots > frames->capacity)
        return false;
    put_u16(writer->out, frames->local_count + (frames->capacity - slots) +
                             writer->added->local_count + (last.tag != TYPE_TOP));
    for (uint32_t i = 0; i < frames->local_count; i++)
        put_type(writer->out, writer->layout, frames->locals[i]);
    for (; slots < frames->capacity; slots++)
        put_u8(writer->out, TYPE_TOP);
    for (uint32_t i = 0; i < writer->added->local_count; i++)
        put_type(writer->out, writer->layout, writer->added->locals[i]);
    if (last.tag != TYPE_TOP)
        put_type(writer->out, writer->layout, last);
    writer->has_added_locals = true;
    return true;
}

static bool put_added_frame(struct frame_writer *writer, const struct frames *frames,
                            const struct added_frame *frame)
{
    const bool has_item = frame->stack.tag != TYPE_TOP;
    if (frame->locals == FRAME_OF_PARAMETERS) {
        put_head(writer, has_item ? FRAME_ONE_ITEM_EXTENDED : FRAME_SAME_EXTENDED, frame->offset);
    } else {
        put_head(writer, FRAME_FULL, frame->offset);
        if (!put_full_locals(writer, frames, frame->outcome))
            return false;
        put_u16(writer->out, has_item);
    }
    if (has_item)
        put_type(writer->out, writer->layout, frame->stack);
    return true;
}

static bool put_moved_frame(struct frame_writer *writer, struct frames *frames)
{
    const uint32_t offset = layout_place(writer->layout, frames->offset);
    if (frames->same_locals && writer->has_added_locals) {
        put_head(writer, frames->stack_count ? FRAME_ONE_ITEM_EXTENDED : FRAME_SAME_EXTENDED,
                 offset);
    } else {
        put_head(writer, FRAME_FULL, offset);
        if (!put_full_locals(writer, frames, (struct frame_type){0}))
            return false;
        put_u16(writer->out, frames->stack_count);
    }
    while (frames->stack.left)
        put_type(writer->out, writer->layout, read_type(&frames->stack));
    return true;
}

int frames_write(const struct method *method, struct layout *layout,
                 const struct added_frames *added, struct jp_buffer *out)
{
    const struct added_frame *next = added->items;
    const struct added_frame *end = next + added->count;
    __attribute__((cleanup(frames_close))) struct frames frames;
    const int error = open_frames(&frames, method, next < end && next->locals == FRAME_AT_ENTRY);
    if (error)
        return error;

    struct frame_writer writer = {out, layout, added, 0, false};
    put_u16(out, frames.left + added->count);
    for (; next < end && next->locals != FRAME_AT_EXIT; next++)
        if (!put_added_frame(&writer, &frames, next))
            return -EBADMSG;
    while (frames_next(&frames)) {
        if (frames.offset >= (int64_t)method->code.left || !put_moved_frame(&writer, &frames))
            return -EBADMSG;
        if (out->size > MAX_TABLE_BYTES)
            return -E2BIG;
    }
    frames.local_count = 0;
    for (; next < end; next++)
        put_added_frame(&writer, &frames, next);
    return frames.in.failed ? -EBADMSG : 0;
}
