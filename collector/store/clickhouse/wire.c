#include "wire.h"

#include <endian.h>
#include <string.h>

void wire_put_number(struct jp_buffer *out, uint64_t number)
{
    const uint64_t stored = htole64(number);
    jp_buffer_append(out, &stored, sizeof(stored));
}

void wire_put_byte(struct jp_buffer *out, uint8_t byte)
{
    jp_buffer_append(out, &byte, 1);
}

void wire_put_count(struct jp_buffer *out, uint64_t count)
{
    for (; count >= 0x80; count >>= 7)
        wire_put_byte(out, (uint8_t)(count | 0x80));
    wire_put_byte(out, (uint8_t)count);
}

void wire_put_bytes(struct jp_buffer *out, const void *bytes, size_t size)
{
    wire_put_count(out, size);
    if (size > 0)
        jp_buffer_append(out, bytes, size);
}

void wire_put_text(struct jp_buffer *out, const char *text)
{
    wire_put_bytes(out, text, text ? strlen(text) : 0);
}

void wire_put_map(struct jp_buffer *out, struct jp_labels labels)
{
    wire_put_count(out, jp_labels_count(labels));
    for (struct jp_label label; jp_labels_next(&labels, &label);) {
        wire_put_text(out, label.key);
        wire_put_text(out, label.value);
    }
}

static const char *take(struct wire_row *row, uint64_t size)
{
    row->cut |= size > (uint64_t)(row->end - row->at);
    if (row->cut)
        return NULL;
    row->at += size;
    return row->at - size;
}

uint64_t wire_number(struct wire_row *row)
{
    uint64_t stored = 0;
    const char *bytes = take(row, sizeof(stored));
    if (bytes)
        memcpy(&stored, bytes, sizeof(stored));
    return le64toh(stored);
}

uint64_t wire_count(struct wire_row *row)
{
    uint64_t size = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        const char *byte = take(row, 1);
        if (byte)
            size |= (uint64_t)(*byte & 0x7F) << shift;
        if (!byte || !(*byte & 0x80))
            break;
    }
    return size;
}

struct wire_text wire_text(struct wire_row *row)
{
    const uint64_t size = wire_count(row);
    const char *data = take(row, size);
    return data ? (struct wire_text){data, size} : (struct wire_text){"", 0};
}

bool wire_is(struct wire_text text, const char *expected)
{
    return text.size == strlen(expected) && memcmp(text.data, expected, text.size) == 0;
}

struct stream {
    wire_visitor visit;
    void *context;
    struct jp_buffer rest;
};

static int read_rows(void *context, const char *bytes, size_t size, struct jp_error *error)
{
    struct stream *stream = context;
    struct jp_buffer *rest = &stream->rest;
    jp_buffer_append(rest, bytes, size);
    if (rest->failed)
        return fail_for_memory(error);
    size_t used = 0;
    while (used < rest->size) {
        struct wire_row row = {.at = rest->data + used, .end = rest->data + rest->size};
        const int result = stream->visit(stream->context, &row, error);
        if (result != 0)
            return result;
        if (row.cut)
            break;
        used = (size_t)(row.at - rest->data);
    }
    rest->size -= used;
    if (used > 0)
        memmove(rest->data, rest->data + used, rest->size);
    return 0;
}

int wire_select(struct clickhouse *client, const struct clickhouse_statement *statement,
                wire_visitor visit, void *context, struct jp_error *error)
{
    struct stream stream = {.visit = visit, .context = context};
    struct clickhouse_statement reading = *statement;
    reading.read = read_rows;
    reading.context = &stream;
    int result = clickhouse_run(client, &reading, error);
    if (result == 0 && stream.rest.size > 0)
        result = jp_fail(error, -EIO, "ClickHouse's reply ends in the middle of a row");
    jp_buffer_free(&stream.rest);
    return result;
}

int wire_insert(struct clickhouse *client, const char *sql, const struct jp_buffer *rows,
                struct jp_error *error)
{
    /* Whatever the user's profile says, the reply must wait for the rows to be written. */
    static const struct clickhouse_value settings[] = {
        {"async_insert", "0", false},
        {"optimize_on_insert", "0", false},
        {"max_partitions_per_insert_block", "0", false},
        {0},
    };
    const struct clickhouse_statement statement = {
        .sql = sql, .settings = settings, .body = rows->data, .body_size = rows->size};
    if (rows->failed)
        return fail_for_memory(error);
    return rows->size > 0 ? clickhouse_run(client, &statement, error) : 0;
}
