#include "bytecode/pool.h"

#include <errno.h>

enum {
    CONSTANT_LONG = 5,
    CONSTANT_DOUBLE = 6
};

uint32_t pool_skip_entry(struct cursor *in)
{
    /* By tag, from table 4.4-B of the JVM specification. */
    static const uint8_t sizes[] = {0, 0, 0, 4, 4, 8, 8, 2, 2, 4, 4, 4, 4, 0, 0, 3, 2, 4, 4, 2, 2};
    const uint32_t tag = cursor_u8(in);
    if (tag == CONSTANT_UTF8)
        cursor_take(in, cursor_u16(in));
    else if (tag < JP_COUNT(sizes) && sizes[tag])
        cursor_take(in, sizes[tag]);
    else
        return 0;
    return tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE ? 2 : 1;
}

int pool_read(struct cursor *in, struct pool *pool)
{
    pool->count = pool->read_count = cursor_u16(in);
    if (!pool->count)
        return -EBADMSG;
    pool->offsets = malloc(pool->count * sizeof(*pool->offsets));
    if (!pool->offsets)
        return -ENOMEM;
    memset(pool->offsets, 0xff, pool->count * sizeof(*pool->offsets)); /* Out of bounds. */

    const struct cursor start = *in;
    for (uint32_t index = 1; index < pool->count;) {
        pool->offsets[index] = (uint32_t)(start.left - in->left);
        const uint32_t taken = pool_skip_entry(in);
        if (!taken || in->failed || index + taken > pool->count)
            return -EBADMSG;
        index += taken;
    }
    pool->bytes = cursor_since(in, start);
    return 0;
}

void pool_free(struct pool *pool)
{
    free(pool->offsets);
    jp_buffer_free(&pool->added);
}

void pool_write(const struct pool *pool, struct jp_buffer *out)
{
    put_u16(out, pool->count);
    put_bytes(out, pool->bytes);
    put_buffer(out, &pool->added);
}

static struct cursor entry(const struct pool *pool, uint32_t index, enum constant_tag tag)
{
    struct cursor in = pool->bytes;
    cursor_take(&in, index < pool->read_count ? pool->offsets[index] : SIZE_MAX);
    if (cursor_u8(&in) != tag)
        in.failed = true;
    return in;
}

struct cursor pool_text(const struct pool *pool, uint32_t index)
{
    struct cursor in = entry(pool, index, CONSTANT_UTF8);
    return cursor_take(&in, cursor_u16(&in));
}

struct cursor pool_class_name(const struct pool *pool, uint32_t index)
{
    struct cursor in = entry(pool, index, CONSTANT_CLASS);
    return pool_text(pool, cursor_u16(&in));
}

static struct cursor method_name_and_type(const struct pool *pool, uint32_t index)
{
    struct cursor method = entry(pool, index, CONSTANT_METHOD);
    cursor_u16(&method);
    return entry(pool, cursor_u16(&method), CONSTANT_NAME_AND_TYPE);
}

struct cursor pool_method_name(const struct pool *pool, uint32_t index)
{
    struct cursor name_and_type = method_name_and_type(pool, index);
    return pool_text(pool, cursor_u16(&name_and_type));
}

struct cursor pool_method_descriptor(const struct pool *pool, uint32_t index)
{
    struct cursor name_and_type = method_name_and_type(pool, index);
    cursor_u16(&name_and_type);
    return pool_text(pool, cursor_u16(&name_and_type));
}

struct cursor pool_method_class(const struct pool *pool, uint32_t index)
{
    struct cursor method = entry(pool, index, CONSTANT_METHOD);
    return pool_class_name(pool, cursor_u16(&method));
}

uint32_t pool_integer(const struct pool *pool, uint32_t index)
{
    struct cursor integer = entry(pool, index, CONSTANT_INTEGER);
    return cursor_u32(&integer);
}

uint32_t pool_field_owner(const struct pool *pool, uint32_t index)
{
    struct cursor field = entry(pool, index, CONSTANT_FIELD);
    return cursor_u16(&field);
}

uint32_t pool_add_text(struct pool *pool, struct cursor text)
{
    put_u8(&pool->added, CONSTANT_UTF8);
    put_u16(&pool->added, (uint32_t)text.left);
    put_bytes(&pool->added, text);
    return pool->count++;
}

uint32_t pool_add_class(struct pool *pool, struct cursor name)
{
    const uint32_t text = pool_add_text(pool, name);
    put_u8(&pool->added, CONSTANT_CLASS);
    put_u16(&pool->added, text);
    return pool->count++;
}

static uint32_t add_pair(struct pool *pool, enum constant_tag tag, uint32_t first, uint32_t second)
{
    put_u8(&pool->added, tag);
    put_u16(&pool->added, first);
    put_u16(&pool->added, second);
    return pool->count++;
}

uint32_t pool_add_method(struct pool *pool, uint32_t owner, const char *name,
                         const char *descriptor)
{
    const uint32_t name_text = pool_add_text(pool, cursor_of_text(name));
    const uint32_t type_text = pool_add_text(pool, cursor_of_text(descriptor));
    const uint32_t name_and_type = add_pair(pool, CONSTANT_NAME_AND_TYPE, name_text, type_text);
    return add_pair(pool, CONSTANT_METHOD, owner, name_and_type);
}

bool pool_overflowed(const struct pool *pool)
{
    return pool->count > UINT16_MAX;
}

void pool_roll_back(struct pool *pool, const struct pool *earlier)
{
    pool->count = earlier->count;
    pool->added.size = earlier->added.size;
}
