/*
 * The stored form of a sketch: the divisor of its weights in 8 bytes, each field's width in bytes,
 * a row of fields for each sample, and 8 zeros. Numbers have their lowest byte first. With fixed
 * widths and that padding, reading a field is one load and no branch.
 */
#pragma once

#include "jvmpulse/buffer.h"

#include <endian.h>
#include <string.h>

enum sketch_field {
    SKETCH_NODE,
    /* 0 if the stack ends at the node. Or twice (the next frame's text + 1), + 1 if more follow. */
    SKETCH_EXIT,
    SKETCH_LABEL_SET,
    SKETCH_WEIGHT,
    SKETCH_COUNT,
    SKETCH_FIELDS,
};

struct sketch_row {
    uint64_t fields[SKETCH_FIELDS];
};

/* Divides the weights in `rows`. */
void sketch_rows_write(struct sketch_row *rows, size_t count, struct jp_buffer *out);

struct sketch_rows {
    const uint8_t *bytes;
    size_t count;
    size_t row_size;
    uint64_t divisor;
    size_t offsets[SKETCH_FIELDS];
    uint64_t masks[SKETCH_FIELDS];
};

/* Borrows the bytes. False if they are damaged. */
bool sketch_rows_open(const uint8_t *bytes, size_t size, struct sketch_rows *out);

static inline uint64_t sketch_rows_field(const struct sketch_rows *rows, size_t index,
                                         enum sketch_field field)
{
    uint64_t word;
    memcpy(&word, rows->bytes + index * rows->row_size + rows->offsets[field], sizeof(word));
    return le64toh(word) & rows->masks[field];
}
