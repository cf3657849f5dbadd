/* A growing byte buffer, and gzip over it. */
#pragma once

#include "jvmpulse/util.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/*
 * Starts as {0}. `data` ends in a NUL that `size` does not count. When memory runs out, `failed`
 * is set and further appends do nothing, so one check after the last append is enough.
 */
struct jp_buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Bytes that belong to someone else. No NUL need follow them. */
struct jp_span {
    const char *data;
    size_t size;
};

#define JP_AUTO_BUFFER __attribute__((cleanup(jp_buffer_free)))

/* A buffer as an array of `type`. */
#define JP_ITEMS(buffer, type) ((type *)(buffer).data)
#define JP_LENGTH(buffer, type) ((buffer).size / sizeof(type))
#define JP_SORT(buffer, type, compare)                                                        \
    ((buffer).size > 0 ? qsort((buffer).data, JP_LENGTH(buffer, type), sizeof(type), compare) \
                       : (void)0)

void jp_buffer_puts(struct jp_buffer *buffer, const char *text);
/* The JVM's modified UTF-8 becomes UTF-8, and NUL or an invalid byte becomes U+FFFD. */
void jp_buffer_put_utf8(struct jp_buffer *buffer, const char *bytes, size_t size);
void jp_buffer_put_decimal(struct jp_buffer *buffer, uint64_t number);
void jp_buffer_printf(struct jp_buffer *buffer, const char *format, ...) JP_PRINTF(2, 3);
void jp_buffer_free(struct jp_buffer *buffer);

/* The slow path of the next one. */
bool jp_buffer_grow(struct jp_buffer *buffer, size_t extra);

/* To write in place: make room for `extra` bytes after `size`, then count those written. */
static inline bool jp_buffer_reserve(struct jp_buffer *buffer, size_t extra)
{
    /* Room implies `data`, but the static analyzer cannot tell. */
    return (buffer->data && !buffer->failed && extra < buffer->capacity - buffer->size) ||
           jp_buffer_grow(buffer, extra);
}

static inline void jp_buffer_advance(struct jp_buffer *buffer, size_t size)
{
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

static inline void jp_buffer_append(struct jp_buffer *buffer, const void *bytes, size_t size)
{
    if (!jp_buffer_reserve(buffer, size))
        return;
    if (size > 0)
        memcpy(buffer->data + buffer->size, bytes, size);
    jp_buffer_advance(buffer, size);
}

/* Appends one complete gzip member. Returns 0 or -ENOMEM. */
int jp_gzip(const void *bytes, size_t size, struct jp_buffer *out);

/* Appends a regular text file of up to 1 MiB; never waits on a pipe. Returns NULL, or why not. */
const char *jp_read_text_file(const char *path, struct jp_buffer *text);
