#include "rows.h"

#include "jvmpulse/clock.h"
#include "processes.h"
#include "select/process.h"
#include "select/selection.h"

#include <string.h>

static uint32_t shape_of(const json_t *record)
{
    static const char *const optional[] = {"appId", "role",        "executor",
                                           "pod",   "containerId", "labels"};
    uint32_t shape = identity_is_pending(record);
    for (size_t i = 0; i < JP_COUNT(optional); i++)
        shape |= json_object_get(record, optional[i]) ? 2U << i : 0;
    return shape;
}

static void rank_landmarks(const struct jp_record *record, uint64_t ranks[LANDMARK_COUNT])
{
    const uint64_t by_seq = (uint64_t)record->seq + 1;
    /* Records of one window share their time. */
    const uint64_t by_time = ((uint64_t)record->epoch_millis + 1) << 15 | (by_seq & 0x7FFF);
    const int64_t first = json_object_get(record->json, "metricName")
                              ? record->epoch_millis
                              : JP_MIN(record->start_millis, record->epoch_millis);
    const bool settled = !identity_is_pending(record->json);
    ranks[INFO] = strcmp(record->type, "ProcessInfo") == 0 ? by_seq : 0;
    ranks[STATUS] = strcmp(record->type, "AgentStatus") == 0 ? by_seq : 0;
    ranks[MEMORY] = strcmp(record->type, "CpuAndMemory") == 0 ? by_seq : 0;
    ranks[FIRST] = ~(uint64_t)first;
    ranks[IDENTITY] = settled && jp_field_text(record->json, "appId") ? ~by_seq : 0;
    ranks[LAST] = by_time;
}

/* The value of each key of processes that a record holds itself. The UUID has its own column. */
static void put_fields(struct jp_buffer *out, const json_t *record)
{
    json_t *labels = json_object_get(record, "labels");
    JP_AUTO_BUFFER struct jp_buffer pairs = {0};
    size_t count = json_object_size(labels);
    const char *key;
    bool per_sample;
    for (size_t i = 0; (key = filter_key_name(i, &per_sample)); i++) {
        if (per_sample || strcmp(key, "process") == 0 || strcmp(key, FILTER_KEY_AGENT) == 0 ||
            !*filter_value(key, record, NULL))
            continue;
        wire_put_text(&pairs, key);
        wire_put_text(&pairs, filter_value(key, record, NULL));
        count++;
    }
    json_t *value;
    json_object_foreach (labels, key, value) {
        wire_put_count(&pairs, strlen("label.") + strlen(key));
        jp_buffer_printf(&pairs, "label.%s", key);
        wire_put_text(&pairs, json_string_value(value));
    }
    wire_put_count(out, count);
    if (pairs.size > 0)
        jp_buffer_append(out, pairs.data, pairs.size);
    out->failed |= pairs.failed;
}

/* The record without stacks: each label set has one sample, with its totals. */
static char *make_outline(const struct jp_record *record)
{
    const struct jp_block *block = record->block;
    JP_AUTO_BLOCK struct jp_block outline;
    jp_block_init(&outline, &block->kind);
    for (uint32_t i = 0; i < block->label_sets.count; i++) {
        const struct jp_totals *totals = jp_block_totals(block, i);
        const uint32_t set = jp_block_add_label_set(&outline, jp_block_labels(block, i));
        jp_block_add_sample(&outline,
                            (struct jp_sample){JP_BLOCK_ROOT, set, totals->weight, totals->count});
    }
    json_auto_t *json = json_copy(record->json);
    return jp_block_write_columns(&outline, json) == 0 ? json_dumps(json, JSON_COMPACT) : NULL;
}

static struct span put_spanned(struct jp_buffer *out, const char *text, size_t size)
{
    const size_t start = out->size;
    wire_put_bytes(out, text, size);
    return (struct span){start, out->size};
}

/* The columns `label_sets`, `weights` and `counts`, which are there for users' own statements. */
static void put_totals(struct jp_buffer *out, const struct jp_block *block)
{
    const size_t sets = block ? block->label_sets.count : 0;
    wire_put_count(out, sets);
    for (size_t i = 0; i < sets; i++)
        wire_put_map(out, jp_block_labels(block, i));
    for (int of_counts = 0; of_counts <= 1; of_counts++) {
        wire_put_count(out, sets);
        for (size_t i = 0; i < sets; i++) {
            const struct jp_totals *totals = jp_block_totals(block, i);
            wire_put_count(out, 1);
            wire_put_number(out, of_counts ? totals->count : totals->weight);
        }
    }
}

/* Writes the columns from `dictionary` on. A profile in a newer encoding has no outline. */
static int put_content(struct batch_rows *rows, const struct store_record *record,
                       struct record_row *row)
{
    const struct jp_record *parsed = &record->parsed;
    struct jp_buffer *out = &rows->bytes;
    struct jp_error ignored;
    const int result = parsed->kind ? jp_record_decode(parsed, JP_COLUMNS_ALL, &ignored) : -ENOTSUP;
    JP_AUTO_FREE char *outline = result == 0 ? make_outline(parsed) : NULL;
    if (result == -ENOMEM || (result == 0 && !outline) ||
        dictionary_pack(rows->dictionary, record, row->age_millis, &rows->era, out) != 0)
        return -ENOMEM;
    wire_put_number(out, parsed->kind ? (uint64_t)jp_field_integer(parsed->json, "encoding") : 0);
    row->landmark_body = put_spanned(out, outline, outline ? strlen(outline) : 0);
    put_totals(out, outline ? parsed->block : NULL);
    row->record.end = out->size;
    if (!outline)
        row->landmark_body = put_spanned(out, record->line, record->size);
    return 0;
}

static int add_record(struct batch_rows *rows, const struct store_record *record, bool expired)
{
    const struct jp_record *parsed = &record->parsed;
    struct jp_buffer *out = &rows->bytes;
    struct record_row row = {
        .process = jp_intern(&rows->processes, parsed->process_uuid, strlen(parsed->process_uuid)),
        .seq = parsed->seq,
        .start_millis = parsed->start_millis,
        .expired = expired,
        .shape = shape_of(parsed->json),
        .record.start = out->size,
    };
    /* A sender whose clock is ahead does not get to keep its records for longer. */
    const int64_t now_millis = jp_epoch_millis();
    row.age_millis = JP_MIN(parsed->epoch_millis, now_millis);
    rank_landmarks(parsed, row.ranks);
    wire_put_text(out, parsed->type);
    wire_put_text(out, parsed->kind);
    wire_put_text(out, parsed->process_uuid);
    wire_put_number(out, (uint64_t)parsed->seq);
    wire_put_number(out, (uint64_t)parsed->start_millis);
    wire_put_number(out, (uint64_t)row.age_millis);
    put_fields(out, parsed->json);
    wire_put_byte(out, identity_is_pending(parsed->json));
    const int result = put_content(rows, record, &row);
    row.index_row.start = out->size;
    process_index_put(out, parsed, row.age_millis, expired ? 0 : now_millis);
    row.index_row.end = out->size;
    jp_buffer_append(&rows->index, &row, sizeof(row));
    return out->failed || rows->index.failed || rows->processes.failed ? -ENOMEM : result;
}

int batch_rows_fill(struct batch_rows *rows, struct store_batch *batch, int64_t oldest_millis,
                    struct jp_error *error)
{
    for (;;) {
        const struct store_record *record;
        const int result = batch->next(batch, &record, error);
        if (result <= 0)
            return result;
        const bool expired = record->parsed.epoch_millis < oldest_millis;
        rows->expired += expired;
        /* ProcessInfo comes only once, and also describes the records that are young enough. */
        if (expired && strcmp(record->parsed.type, "ProcessInfo") != 0)
            continue;
        if (add_record(rows, record, expired) != 0)
            return fail_for_memory(error);
    }
}

void batch_rows_free(struct batch_rows *rows)
{
    jp_intern_free(&rows->processes);
    jp_buffer_free(&rows->index);
    jp_buffer_free(&rows->bytes);
}
