#include "sketch_rows.h"

#define WORD_BYTES sizeof(uint64_t)
#define HEADER_BYTES (WORD_BYTES + SKETCH_FIELDS)

static uint64_t common_divisor(const struct sketch_row *rows, size_t count)
{
    uint64_t divisor = 0;
    for (size_t i = 0; i < count && divisor != 1; i++) {
        for (uint64_t rest = rows[i].fields[SKETCH_WEIGHT]; rest != 0;) {
            const uint64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
    }
    return JP_MAX(divisor, 1);
}

static void put_number(struct jp_buffer *out, uint64_t number, size_t width)
{
    const uint64_t word = htole64(number);
    jp_buffer_append(out, &word, width);
}

void sketch_rows_write(struct sketch_row *rows, size_t count, struct jp_buffer *out)
{
    const uint64_t divisor = common_divisor(rows, count);
    uint8_t widths[SKETCH_FIELDS] = {[SKETCH_NODE] = 1};
    for (size_t i = 0; i < count; i++) {
        rows[i].fields[SKETCH_WEIGHT] /= divisor;
        for (size_t field = 0; field < SKETCH_FIELDS; field++) {
            while (widths[field] < WORD_BYTES && rows[i].fields[field] >> (8 * widths[field]) != 0)
                widths[field]++;
        }
    }
    put_number(out, divisor, WORD_BYTES);
    jp_buffer_append(out, widths, sizeof(widths));
    for (size_t i = 0; i < count; i++) {
        for (size_t field = 0; field < SKETCH_FIELDS; field++)
            put_number(out, rows[i].fields[field], widths[field]);
    }
    put_number(out, 0, WORD_BYTES);
}

bool sketch_rows_open(const uint8_t *bytes, size_t size, struct sketch_rows *out)
{
    if (size < HEADER_BYTES + WORD_BYTES)
        return false;
    uint64_t divisor;
    memcpy(&divisor, bytes, sizeof(divisor));
    *out = (struct sketch_rows){.bytes = bytes + HEADER_BYTES, .divisor = le64toh(divisor)};
    for (size_t field = 0; field < SKETCH_FIELDS; field++) {
        const size_t width = bytes[WORD_BYTES + field];
        if (width > WORD_BYTES)
            return false;
        out->offsets[field] = out->row_size;
        out->masks[field] = width == WORD_BYTES ? UINT64_MAX : (UINT64_C(1) << (8 * width)) - 1;
        out->row_size += width;
    }
    const size_t body = size - HEADER_BYTES - WORD_BYTES;
    if (out->row_size == 0 || body % out->row_size != 0)
        return false;
    out->count = body / out->row_size;
    return true;
}
