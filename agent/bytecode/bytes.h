/* Big-endian reading through a bounded cursor, and writing to a buffer. */
#pragma once

#include "jvmpulse/buffer.h"

#include <string.h>

/* A read past the end yields zeros and sets `failed`, so one check after the last is enough. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

/* Moves past `size` bytes, and returns a cursor over them. */
static inline struct cursor cursor_take(struct cursor *in, size_t size)
{
    if (in->failed || size > in->left) {
        in->failed = true;
        in->left = 0;
        return *in;
    }
    const struct cursor taken = {in->at, size, false};
    in->at += size;
    in->left -= size;
    return taken;
}

static inline uint32_t cursor_number(struct cursor *in, size_t size)
{
    const struct cursor bytes = cursor_take(in, size);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.left; i++)
        number = number << 8 | bytes.at[i];
    return number;
}

static inline uint32_t cursor_u8(struct cursor *in)
{
    return cursor_number(in, 1);
}

static inline uint32_t cursor_u16(struct cursor *in)
{
    return cursor_number(in, 2);
}

static inline uint32_t cursor_u32(struct cursor *in)
{
    return cursor_number(in, 4);
}

static inline struct cursor cursor_of_text(const char *text)
{
    return (struct cursor){(const uint8_t *)text, strlen(text), false};
}

static inline bool cursor_is(struct cursor text, const char *expected)
{
    return !text.failed && text.left == strlen(expected) && !memcmp(text.at, expected, text.left);
}

/* What has been read since `in` stood at `start`. */
static inline struct cursor cursor_since(const struct cursor *in, struct cursor start)
{
    return cursor_take(&start, start.left - in->left);
}

static inline void put_bytes(struct jp_buffer *out, struct cursor bytes)
{
    if (bytes.left)
        jp_buffer_append(out, bytes.at, bytes.left);
}

static inline void put_number(struct jp_buffer *out, uint32_t number, size_t size)
{
    const uint8_t bytes[] = {number >> 24, number >> 16, number >> 8, number};
    jp_buffer_append(out, bytes + sizeof(bytes) - size, size);
}

static inline void put_u8(struct jp_buffer *out, uint32_t number)
{
    put_number(out, number, 1);
}

static inline void put_u16(struct jp_buffer *out, uint32_t number)
{
    put_number(out, number, 2);
}

static inline void put_u32(struct jp_buffer *out, uint32_t number)
{
    put_number(out, number, 4);
}

static inline void put_buffer(struct jp_buffer *out, const struct jp_buffer *part)
{
    out->failed |= part->failed;
    put_bytes(out, (struct cursor){(const uint8_t *)part->data, part->size, false});
}

static inline void put_attribute(struct jp_buffer *out, uint32_t name, const struct jp_buffer *body)
{
    put_u16(out, name);
    put_u32(out, (uint32_t)body->size);
    put_buffer(out, body);
}
