#include "batch.h"

#include "bounds.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define GZIP_WINDOW (MAX_WBITS + 16)

bool batch_is_gzip(const char *body, size_t size)
{
    return size >= 2 && memcmp(body, "\x1F\x8B", 2) == 0;
}

static int inflate_members(z_stream *stream, struct jp_buffer *out, struct jp_error *error)
{
    for (;;) {
        Bytef chunk[32768];
        stream->next_out = chunk;
        stream->avail_out = sizeof(chunk);
        const int status = inflate(stream, Z_NO_FLUSH);
        const size_t size = sizeof(chunk) - stream->avail_out;
        stream->next_out = NULL;
        if (out->size + size > HTTP_MAX_INFLATED_BYTES)
            return jp_fail(error, -E2BIG,
                           "the body inflates past the limit of %zu MiB; send smaller batches",
                           HTTP_MAX_INFLATED_BYTES / HTTP_MIB);
        jp_buffer_append(out, chunk, size);
        if (out->failed || status == Z_MEM_ERROR)
            return jp_fail(error, -ENOMEM, "out of memory");
        if (status == Z_STREAM_END && stream->avail_in == 0)
            return 0;
        if (status == Z_STREAM_END)
            inflateReset(stream);
        else if (status != Z_OK)
            return jp_fail(error, -EINVAL, "the gzip body is damaged: %s",
                           stream->msg ? stream->msg : "it ends early");
    }
}

static int inflate_body(const char *body, size_t size, struct jp_buffer *out,
                        struct jp_error *error)
{
    z_stream stream = {.next_in = (Bytef *)body, .avail_in = (uInt)size};
    if (inflateInit2(&stream, GZIP_WINDOW) != Z_OK)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result = inflate_members(&stream, out, error);
    inflateEnd(&stream);
    return result;
}

/* Moves to the next line, without the white space around it. */
static void take_line(struct batch *batch)
{
    const char *line = batch->rest;
    const char *newline = memchr(line, '\n', batch->rest_size);
    size_t size = newline ? (size_t)(newline - line) + 1 : batch->rest_size;
    batch->rest += size;
    batch->rest_size -= size;
    batch->line_number++;

    /* Files that were joined may have a mark on any line. */
    const size_t mark_size = strlen(BYTE_ORDER_MARK);
    size_t first =
        size >= mark_size && memcmp(line, BYTE_ORDER_MARK, mark_size) == 0 ? mark_size : 0;
    while (first < size && isspace((unsigned char)line[first]))
        first++;
    while (size > first && isspace((unsigned char)line[size - 1]))
        size--;
    batch->current.line = line + first;
    batch->current.size = size - first;
}

static int parse_line(struct batch *batch, struct jp_error *error)
{
    struct store_record *record = &batch->current;
    if (record->size > HTTP_MAX_LINE_BYTES)
        return jp_fail(error, -E2BIG, "it is over the limit of %zu MiB for a line",
                       HTTP_MAX_LINE_BYTES / HTTP_MIB);
    if (++batch->record_count > HTTP_MAX_BATCH_RECORDS)
        return jp_fail(error, -E2BIG, "the batch is over the limit of %d records",
                       HTTP_MAX_BATCH_RECORDS);
    const int result = jp_record_parse(record->line, record->size, &record->parsed, error);
    return result != 0 ? result : jp_record_validate(&record->parsed, error);
}

static int next_record(struct store_batch *records, const struct store_record **out,
                       struct jp_error *error)
{
    struct batch *batch = (struct batch *)records;
    jp_record_free(&batch->current.parsed);
    do {
        if (batch->rest_size == 0)
            return 0;
        take_line(batch);
    } while (batch->current.size == 0);

    struct jp_error cause;
    const int result = parse_line(batch, &cause);
    if (result != 0)
        return jp_fail(error, result, "line %zu: %s", batch->line_number, cause.text);
    *out = &batch->current;
    return 1;
}

int batch_open(struct batch *batch, const char *body, size_t size, struct jp_error *error)
{
    *batch = (struct batch){.records.next = next_record, .rest = body, .rest_size = size};
    if (!batch_is_gzip(body, size))
        return 0;
    const int result = inflate_body(body, size, &batch->inflated, error);
    batch->rest = batch->inflated.data;
    batch->rest_size = batch->inflated.size;
    return result;
}

void batch_close(struct batch *batch)
{
    jp_record_free(&batch->current.parsed);
    jp_buffer_free(&batch->inflated);
}
