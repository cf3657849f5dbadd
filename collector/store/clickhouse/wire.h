/* RowBinary, in which rows travel to and from ClickHouse. */
#pragma once

#include "client.h"

#include <errno.h>

/* For UInt64 and Int64. */
void wire_put_number(struct jp_buffer *out, uint64_t number);
void wire_put_byte(struct jp_buffer *out, uint8_t byte);
/* Starts an array or a map. */
void wire_put_count(struct jp_buffer *out, uint64_t count);
void wire_put_bytes(struct jp_buffer *out, const void *bytes, size_t size);
void wire_put_text(struct jp_buffer *out, const char *text);
/* An object of strings, as a Map(String, String). */
void wire_put_map(struct jp_buffer *out, struct jp_labels labels);

/* Reading past the end sets `cut`, and gives zeros and empty texts from then on. */
struct wire_row {
    const char *at;
    const char *end;
    bool cut;
};

/* Not followed by a NUL. */
struct wire_text {
    const char *data;
    size_t size;
};

uint64_t wire_number(struct wire_row *row);
uint64_t wire_count(struct wire_row *row);
struct wire_text wire_text(struct wire_row *row);
bool wire_is(struct wire_text text, const char *expected);

/*
 * Reads all columns of one row, and returns 0 without any effect if the row is then `cut`: it
 * comes again when the rest has arrived. Any other result ends the statement.
 */
typedef int (*wire_visitor)(void *context, struct wire_row *row, struct jp_error *error);

/* Runs a statement that ends in FORMAT RowBinary. */
int wire_select(struct clickhouse *client, const struct clickhouse_statement *statement,
                wire_visitor visit, void *context, struct jp_error *error);

/* Runs an INSERT that ends in FORMAT RowBinary, unless there are no rows. */
int wire_insert(struct clickhouse *client, const char *sql, const struct jp_buffer *rows,
                struct jp_error *error);

static inline int fail_for_memory(struct jp_error *error)
{
    jp_fail(error, 0, "out of memory");
    return -ENOMEM;
}
