#include "batch.h"

#include "bounds.h"
#include "jvmpulse/intern.h"
#include "jvmpulse/text.h"
#include "select/process.h"

#include <errno.h>
#include <libdeflate.h>
#include <string.h>

/* Agents' batches inflate to about five times their size. */
#define LIKELY_EXPANSION 8
/* Records stay parsed up to this size, which holds an agent's batch. The rest are parsed again. */
#define MAX_KEPT_BYTES (32 * HTTP_MIB)

struct entry {
    struct store_record record;
    uint32_t process; /* Numbered as they first appear. */
};

bool batch_is_gzip(const char *body, size_t size)
{
    return size >= 2 && memcmp(body, "\x1F\x8B", 2) == 0;
}

/* A member inflates in one go, so one that does not fit starts again with twice the room. */
static int inflate_members(struct libdeflate_decompressor *inflater, const char *body, size_t size,
                           struct jp_buffer *out, struct jp_error *error)
{
    for (size_t room = JP_MIN(size * LIKELY_EXPANSION, HTTP_MAX_INFLATED_BYTES); size > 0;) {
        if (!jp_buffer_reserve(out, room - out->size))
            return jp_fail(error, -ENOMEM, "out of memory");
        size_t taken;
        size_t made;
        const enum libdeflate_result status = libdeflate_gzip_decompress_ex(
            inflater, body, size, out->data + out->size, room - out->size, &taken, &made);
        if (status == LIBDEFLATE_SUCCESS) {
            jp_buffer_advance(out, made);
            body += taken;
            size -= taken;
        } else if (status != LIBDEFLATE_INSUFFICIENT_SPACE) {
            return jp_fail(error, -EINVAL, "the gzip body is damaged, or it ends early");
        } else if (room == HTTP_MAX_INFLATED_BYTES) {
            return jp_fail(error, -E2BIG,
                           "the body inflates past the limit of %zu MiB; send smaller batches",
                           HTTP_MAX_INFLATED_BYTES / HTTP_MIB);
        } else {
            room = JP_MIN(2 * room, HTTP_MAX_INFLATED_BYTES);
        }
    }
    return 0;
}

static int inflate_body(const char *body, size_t size, struct jp_buffer *out,
                        struct jp_error *error)
{
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return jp_fail(error, -ENOMEM, "out of memory");
    const int result = inflate_members(inflater, body, size, out, error);
    libdeflate_free_decompressor(inflater);
    return result;
}

/* Returns the length of the first line, and sets `record` to it without the space around it. */
static size_t take_line(const char *line, size_t available, struct store_record *record)
{
    const char *newline = memchr(line, '\n', available);
    const size_t length = newline ? (size_t)(newline - line) + 1 : available;
    const struct jp_span content = jp_line_content(line, length);
    record->line = content.data;
    record->size = content.size;
    return length;
}

static size_t count_entries(const struct batch *batch)
{
    return batch->entries.size / sizeof(struct entry);
}

static struct entry *entry_at(const struct batch *batch, size_t index)
{
    return (struct entry *)batch->entries.data + index;
}

static int check_record(const struct batch *batch, struct store_record *record,
                        struct jp_error *error)
{
    if (record->size > HTTP_MAX_LINE_BYTES)
        return jp_fail(error, -E2BIG, "it is over the limit of %zu MiB for a line",
                       HTTP_MAX_LINE_BYTES / HTTP_MIB);
    if (count_entries(batch) == HTTP_MAX_BATCH_RECORDS)
        return jp_fail(error, -E2BIG, "the batch is over the limit of %d records",
                       HTTP_MAX_BATCH_RECORDS);
    const int result = jp_record_parse(record->line, record->size, &record->parsed, error);
    return result != 0 ? result : jp_record_validate(&record->parsed, error);
}

static int add_entry(struct batch *batch, struct entry *entry, struct jp_intern *processes,
                     struct jp_error *error)
{
    struct jp_record *parsed = &entry->record.parsed;
    const int result = check_record(batch, &entry->record, error);
    if (parsed->process_uuid)
        entry->process = jp_intern(processes, parsed->process_uuid, strlen(parsed->process_uuid));
    if (result != 0 || batch->kept_bytes + parsed->footprint > MAX_KEPT_BYTES)
        jp_record_free(parsed);
    if (result != 0)
        return result;
    batch->kept_bytes += parsed->footprint;
    jp_buffer_append(&batch->entries, entry, sizeof(*entry));
    if (batch->entries.failed)
        jp_record_free(parsed);
    return batch->entries.failed || processes->failed ? jp_fail(error, -ENOMEM, "out of memory")
                                                      : 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->record.line > b->record.line) - (a->record.line < b->record.line);
}

static int read_lines(struct batch *batch, const char *text, size_t size, struct jp_error *error)
{
    struct jp_intern processes __attribute__((cleanup(jp_intern_free))) = {0};
    for (size_t at = 0, number = 1; at < size; number++) {
        struct store_record record;
        at += take_line(text + at, size - at, &record);
        if (record.size == 0)
            continue;
        struct entry entry = {.record = {.line = record.line, .size = record.size}};
        struct jp_error cause;
        const int result = add_entry(batch, &entry, &processes, &cause);
        if (result != 0)
            return jp_fail(error, result, "line %zu: %s", number, cause.text);
    }
    /* A store reads and writes a process's summary at each change of process. */
    if (processes.count > 1)
        qsort(batch->entries.data, count_entries(batch), sizeof(struct entry), compare_entries);
    return 0;
}

static int next_record(struct store_batch *records, const struct store_record **out,
                       struct jp_error *error)
{
    struct batch *batch = (struct batch *)records;
    if (batch->position > 0)
        jp_record_free(&entry_at(batch, batch->position - 1)->record.parsed);
    if (batch->position == count_entries(batch))
        return 0;
    struct store_record *record = &entry_at(batch, batch->position++)->record;
    *out = record;
    if (record->parsed.json)
        return 1;
    const int result = jp_record_parse(record->line, record->size, &record->parsed, error);
    return result == 0 ? 1 : result;
}

int batch_open(struct batch *batch, const char *body, size_t size, struct jp_error *error)
{
    *batch = (struct batch){.records.next = next_record};
    if (!batch_is_gzip(body, size))
        return read_lines(batch, body, size, error);
    const int result = inflate_body(body, size, &batch->inflated, error);
    return result != 0 ? result
                       : read_lines(batch, batch->inflated.data, batch->inflated.size, error);
}

const char *batch_service_of(const struct batch *batch, const char *process_uuid)
{
    for (size_t i = count_entries(batch); i-- > 0;) {
        const struct jp_record *record = &entry_at(batch, i)->record.parsed;
        if (record->json && strcmp(record->process_uuid, process_uuid) == 0)
            return identity_is_pending(record->json) ? NULL
                                                     : jp_field_text(record->json, "service");
    }
    return NULL;
}

void batch_close(struct batch *batch)
{
    for (size_t i = 0; i < count_entries(batch); i++)
        jp_record_free(&entry_at(batch, i)->record.parsed);
    jp_buffer_free(&batch->entries);
    jp_buffer_free(&batch->inflated);
}
