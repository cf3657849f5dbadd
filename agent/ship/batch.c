#include "ship/batch.h"

#include "jvmpulse/formats/block_json.h"
#include "jvmpulse/formats/histogram_json.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

size_t batch_bytes(const struct batch *batch)
{
    return sizeof(*batch) + batch->size + batch->lean_size;
}

static char *copy_bytes(const char *bytes, size_t size)
{
    char *copy = size > 0 ? malloc(size) : NULL;
    return copy ? memcpy(copy, bytes, size) : NULL;
}

struct batch *batch_copy(const struct batch *batch)
{
    struct batch *copy = malloc(sizeof(*copy));
    if (!copy)
        return NULL;
    *copy = *batch;
    copy->body = copy_bytes(batch->body, batch->size);
    copy->lean_body = copy_bytes(batch->lean_body, batch->lean_size);
    cost_add_memory((int64_t)batch_bytes(copy));
    if (copy->body && (copy->lean_body || !batch->lean_body))
        return copy;
    batch_destroy(copy);
    return NULL;
}

void batch_destroy(struct batch *batch)
{
    if (!batch)
        return;
    cost_add_memory(-(int64_t)batch_bytes(batch));
    free(batch->body);
    free(batch->lean_body);
    free(batch);
}

void count_lost_records(uint64_t records, uint64_t profiles)
{
    status_dropped("profiles", profiles);
    status_dropped("records", records);
}

void batch_drop_profiles(struct batch *batch)
{
    if (batch->profiles == 0)
        return;
    count_lost_records(batch->profiles, batch->profiles);
    cost_add_memory(-(int64_t)batch->size);
    free(batch->body);
    batch->body = batch->lean_body;
    batch->size = batch->lean_size;
    batch->lean_body = NULL;
    batch->lean_size = 0;
    batch->records -= batch->profiles;
    batch->profiles = 0;
    batch->too_large_to_spool = false;
}

void batch_drop(struct batch *batch)
{
    count_lost_records(batch->records, batch->profiles);
    batch_destroy(batch);
}

int gzip_inflate(const char *bytes, size_t size, size_t limit, struct jp_buffer *out, size_t *extra)
{
    z_stream stream = {.next_in = (const Bytef *)bytes, .avail_in = (uInt)size};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return -ENOMEM;
    int result = Z_OK;
    while (result == Z_OK && out->size <= limit) {
        Bytef block[16384];
        stream.next_out = block;
        stream.avail_out = sizeof(block);
        result = inflate(&stream, Z_NO_FLUSH);
        jp_buffer_append(out, block, sizeof(block) - stream.avail_out);
    }
    *extra = stream.avail_in;
    inflateEnd(&stream);
    if (out->failed || result == Z_MEM_ERROR)
        return -ENOMEM;
    if (result == Z_STREAM_END)
        return 0;
    if (result == Z_OK)
        return -E2BIG;
    return result == Z_BUF_ERROR ? -ENODATA : -EBADMSG;
}

int batch_inflate(const struct batch *batch, struct jp_buffer *out)
{
    size_t extra;
    return gzip_inflate(batch->body, batch->size, SIZE_MAX, out, &extra);
}

static int append_json(const char *bytes, size_t size, void *line)
{
    jp_buffer_append(line, bytes, size);
    return 0;
}

static json_t *whole_json(const struct record *record)
{
    json_auto_t *json = json_copy(record->fields);
    if (!json || (record->block && (jp_block_write_header(record->block, json) != 0 ||
                                    jp_block_write_columns(record->block, json) != 0)))
        return NULL;
    if (record->histogram &&
        json_object_set_new(json, "histogram", jp_histogram_to_json(record->histogram)) != 0)
        return NULL;
    return json_incref(json);
}

static bool write_line(const struct record *record, struct jp_buffer *line)
{
    /* More digits would show the error of binary fractions, as in 0.10000000000000001. */
    const size_t flags = JSON_COMPACT | JSON_REAL_PRECISION(15);
    json_auto_t *json = whole_json(record);
    if (!json || json_dump_callback(json, append_json, line, flags) != 0)
        return false;
    jp_buffer_puts(line, "\n");
    return !line->failed;
}

void batcher_add(struct batcher *batcher, const struct record *record)
{
    const bool is_profile = strcmp(record->type, "Profile") == 0;
    JP_AUTO_BUFFER struct jp_buffer line = {0};
    if (!write_line(record, &line)) {
        count_lost_records(1, is_profile);
        return;
    }
    if (batcher->text.size + line.size > BATCH_MAX_TEXT)
        batcher_flush(batcher);

    jp_buffer_append(&batcher->text, line.data, line.size);
    if (!is_profile)
        jp_buffer_append(&batcher->lean_text, line.data, line.size);
    batcher->counts.records++;
    batcher->counts.profiles += is_profile;
    batcher->counts.introduces_process |= strcmp(record->type, "ProcessInfo") == 0;
}

static bool compress_text(const struct jp_buffer *text, struct jp_buffer *out)
{
    return !text->failed && jp_gzip(text->data, text->size, out) == 0;
}

void batcher_flush(struct batcher *batcher)
{
    struct batch batch = batcher->counts;
    if (batch.records == 0)
        return;

    JP_AUTO_BUFFER struct jp_buffer body = {0};
    JP_AUTO_BUFFER struct jp_buffer lean = {0};
    const bool mixed = batch.profiles > 0 && batch.profiles < batch.records;
    if (compress_text(&batcher->text, &body) &&
        (!mixed || compress_text(&batcher->lean_text, &lean))) {
        batch.body = body.data;
        batch.size = body.size;
        batch.lean_body = lean.data;
        batch.lean_size = lean.size;
        batcher->deliver(&batch);
    } else {
        count_lost_records(batch.records, batch.profiles);
    }
    jp_buffer_free(&batcher->text);
    jp_buffer_free(&batcher->lean_text);
    batcher->counts = (struct batch){0};
}

/* The queue. */

static void add_to_totals(struct queue *queue, const struct batch *batch)
{
    queue->bytes += batch_bytes(batch);
    queue->records += batch->records;
}

static void take_from_totals(struct queue *queue, const struct batch *batch)
{
    queue->bytes -= batch_bytes(batch);
    queue->records -= batch->records;
}

static void insert(struct queue *queue, struct batch *prev, struct batch *batch, struct batch *next)
{
    add_to_totals(queue, batch);
    batch->prev = prev;
    batch->next = next;
    *(prev ? &prev->next : &queue->head) = batch;
    *(next ? &next->prev : &queue->tail) = batch;
}

struct batch *queue_take(struct queue *queue, struct batch *batch)
{
    take_from_totals(queue, batch);
    *(batch->prev ? &batch->prev->next : &queue->head) = batch->next;
    *(batch->next ? &batch->next->prev : &queue->tail) = batch->prev;
    return batch;
}

static void drop_profiles(struct queue *queue, struct batch *batch)
{
    take_from_totals(queue, batch);
    batch_drop_profiles(batch);
    add_to_totals(queue, batch);
    if (batch->records == 0)
        batch_destroy(queue_take(queue, batch));
}

static void enforce_limit(struct queue *queue)
{
    struct batch *next;
    for (struct batch *batch = queue->head; batch && queue->bytes > queue->limit; batch = next) {
        next = batch->next;
        drop_profiles(queue, batch);
    }
    while (queue->head && queue->bytes > queue->limit) {
        struct batch *oldest = queue->head;
        if (oldest->introduces_process && oldest->next)
            oldest = oldest->next;
        batch_drop(queue_take(queue, oldest));
    }
}

void queue_push(struct queue *queue, struct batch *batch)
{
    insert(queue, queue->tail, batch, NULL);
    /* What can never fit must not push out everything else first. */
    if (batch_bytes(batch) > queue->limit)
        drop_profiles(queue, batch);
    enforce_limit(queue);
}

void queue_put_back(struct queue *queue, struct batch *batch)
{
    struct batch *next = queue->head;
    while (next && next->id < batch->id)
        next = next->next;
    insert(queue, next ? next->prev : queue->tail, batch, next);
    enforce_limit(queue);
}

struct batch *queue_pop(struct queue *queue)
{
    return queue->head ? queue_take(queue, queue->head) : NULL;
}
