/*
 * Columns of numbers and bytes, as stores keep them. A number is a varint: seven bits to a byte,
 * lowest first, and the high bit says that another byte follows. Packed, some columns are one
 * Zstandard frame that holds the size of each, and then the columns.
 */
#pragma once

#include "jvmpulse/buffer.h"

#include <zstd.h>

#define COLUMN_MAX_NUMBER_BYTES 10

static inline void column_put(struct jp_buffer *column, uint64_t number)
{
    if (column->capacity - column->size <= COLUMN_MAX_NUMBER_BYTES &&
        !jp_buffer_reserve(column, COLUMN_MAX_NUMBER_BYTES))
        return;
    char *at = column->data + column->size;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    column->size = (size_t)(at - column->data);
}

/* A context for columns_pack(); NULL when memory runs out. Free it with ZSTD_freeCCtx(). */
ZSTD_CCtx *columns_compressor(void);
/* Appends to `out`. Without a compressor it uses the thread's own. Returns 0 or -ENOMEM. */
int columns_pack(ZSTD_CCtx *compressor, const struct jp_buffer *columns, size_t count,
                 struct jp_buffer *out);
void columns_free(struct jp_buffer *columns, size_t count);

/* What is left of a column that is being read. After a wrong read it is {0}, and gives zeros. */
struct column {
    const uint8_t *at;
    const uint8_t *end;
};

/* The columns point into `bytes`, which it fills anew. Returns 0, -ENOMEM, or -EIO if damaged. */
int columns_open(struct jp_span packed, struct jp_buffer *bytes, struct column *columns,
                 size_t count);
/* Whether each was read exactly to its end. */
bool columns_are_used_up(const struct column *columns, size_t count);

static inline bool column_has_more(const struct column *column)
{
    return column->at != column->end;
}

/* No column has more numbers than bytes. */
static inline size_t column_bytes_left(const struct column *column)
{
    return (size_t)(column->end - column->at);
}

uint64_t column_take_long(struct column *column);

static inline uint64_t column_take(struct column *column)
{
    return column_has_more(column) && *column->at < 0x80 ? *column->at++ : column_take_long(column);
}

/* A number that must be below `count`. */
static inline uint32_t column_take_index(struct column *column, uint32_t count)
{
    const uint64_t number = column_take(column);
    if (number >= count)
        *column = (struct column){0};
    return number < count ? (uint32_t)number : 0;
}

struct jp_span column_take_bytes(struct column *column, uint64_t size);
