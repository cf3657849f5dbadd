#include "tee.h"

#include "kafka.h"
#include "stacktrace.h"

#include <errno.h>
#include <string.h>

#define CHUNK_BYTES ((size_t)256 * 1024)

struct item {
    const char *line;
    size_t size;
    int queue;
    json_t *process_uuid;
    json_t *additions;    /* Fields that jvm-profiler's record has and the line lacks, or NULL. */
    const char *name_key; /* One more of them, whose value only another record tells. */
};

/* What jvm-profiler calls "pid@host" in a type of record; NULL if it has no such type. */
static const char *name_key_of(const char *type)
{
    static const char *const keys[][2] = {
        {"ProcessInfo", "name"},
        {"CpuAndMemory", "name"},
        {"IO", "name"},
        {"ThreadInfo", "name"},
        {STACKTRACE_TYPE, "name"},
        {"MethodDuration", "processName"},
        {"MethodArgument", "processName"},
    };
    for (size_t i = 0; i < JP_COUNT(keys); i++) {
        if (strcmp(type, keys[i][0]) == 0)
            return keys[i][1];
    }
    return NULL;
}

static json_t *find_additions(const json_t *record, const char *type)
{
    static const char *const labels[] = {"tag", "cluster"};
    json_t *additions = json_object();
    /* What waits to become a Stacktrace is parsed again, and a null would make it invalid. */
    if (!json_object_get(record, "appId") && strcmp(type, STACKTRACE_TYPE) != 0)
        json_object_set_new(additions, "appId", json_null());
    for (size_t i = 0; i < JP_COUNT(labels); i++) {
        json_t *value = json_object_get(json_object_get(record, "labels"), labels[i]);
        if (value && !json_object_get(record, labels[i]))
            json_object_set(additions, labels[i], value);
    }
    return additions;
}

static void add_item(struct kafka_tee *tee, const struct store_record *record, const char *type)
{
    const json_t *json = record->parsed.json;
    struct item item = {.line = record->line, .size = record->size, .queue = -1};
    if (kafka_settings_name_topic(&tee->kafka->settings, type))
        item.queue = outbox_queue(tee->kafka->outbox, type);
    if (item.queue < 0) {
        tee->without_topic++;
        (void)snprintf(tee->bad_type, sizeof(tee->bad_type), "%s", type);
        return;
    }
    const char *name_key = name_key_of(type);
    if (name_key) {
        item.additions = find_additions(json, type);
        item.name_key = json_object_get(json, name_key) ? NULL : name_key;
        item.process_uuid = json_incref(json_object_get(json, "processUuid"));
    }
    tee->record_count++;
    jp_buffer_append(&tee->items, &item, sizeof(item));
    if (tee->items.failed) {
        json_decref(item.additions);
        json_decref(item.process_uuid);
    }
}

static int next_record(struct store_batch *records, const struct store_record **out,
                       struct jp_error *error)
{
    struct kafka_tee *tee = (struct kafka_tee *)records;
    const int result = tee->source->next(tee->source, out, error);
    if (result != 1 || !tee->kafka)
        return result;
    const struct jp_record *parsed = &(*out)->parsed;
    const char *name = jp_field_text(parsed->json, "name");
    if (name && name_key_of(parsed->type))
        process_names_note(&tee->kafka->names, parsed->process_uuid, name);
    if (kafka_settings_want(&tee->kafka->settings, parsed->type))
        add_item(tee, *out, parsed->type);
    /* The profile waits in its compact form, and is expanded on its way out. */
    if (tee->kafka->settings.stacktrace && stacktrace_is_source(parsed))
        add_item(tee, *out, STACKTRACE_TYPE);
    return result;
}

void kafka_tee_open(struct kafka_tee *tee, struct kafka *kafka, struct store_batch *source)
{
    *tee = (struct kafka_tee){.records.next = next_record, .source = source, .kafka = kafka};
}

static void put_line(const struct kafka_tee *tee, const struct item *item, struct jp_buffer *lines)
{
    if (item->name_key) {
        json_t *name =
            process_names_find(&tee->kafka->names, json_string_value(item->process_uuid));
        if (name)
            json_object_set_new(item->additions, item->name_key, name);
    }
    JP_AUTO_FREE char *added =
        json_object_size(item->additions) > 0 ? json_dumps(item->additions, JSON_COMPACT) : NULL;
    /* Joining the two objects as text keeps the record's own numbers as they were written. */
    jp_buffer_append(lines, item->line, item->size - (added ? 1 : 0));
    if (added)
        jp_buffer_printf(lines, ",%s", added + 1);
    jp_buffer_puts(lines, "\n");
}

/* Packs the queue's items from `*position` on into one chunk. Returns how many it took. */
static int64_t add_chunk(const struct kafka_tee *tee, int queue, size_t *position,
                         struct jp_buffer *chunks)
{
    const struct item *items = (const struct item *)tee->items.data;
    const size_t count = tee->items.size / sizeof(*items);
    JP_AUTO_BUFFER struct jp_buffer lines = {0};
    struct outbox_chunk chunk = {.queue = queue};
    for (; *position < count && lines.size < CHUNK_BYTES; ++*position) {
        if (items[*position].queue == queue) {
            put_line(tee, &items[*position], &lines);
            chunk.records++;
        }
    }
    if (chunk.records == 0)
        return 0;
    const bool packed = outbox_pack(&lines, &chunk);
    if (packed)
        jp_buffer_append(chunks, &chunk, sizeof(chunk));
    if (packed && !chunks->failed)
        return chunk.records;
    jp_buffer_free(&chunk.packed);
    return 0;
}

int kafka_tee_send(struct kafka_tee *tee, struct jp_error *error)
{
    struct kafka *kafka = tee->kafka;
    if (!kafka)
        return 0;
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    uint64_t left = tee->record_count;
    for (int queue = 0; queue < OUTBOX_MAX_QUEUES && left > 0; queue++) {
        for (size_t position = 0; position < tee->items.size / sizeof(struct item);)
            left -= (uint64_t)add_chunk(tee, queue, &position, &packed);
    }
    struct outbox_chunk *chunks = (struct outbox_chunk *)packed.data;
    const size_t count = packed.size / sizeof(*chunks);
    struct jp_error cause;
    int result = 0;
    if (left > 0)
        result = jp_fail(error, -ENOMEM, "out of memory");
    else if (count > 0 && !outbox_add(kafka->outbox, chunks, count, &cause))
        result = jp_fail(error, -EIO, "cannot write to the Kafka outbox: %s", cause.text);
    for (size_t i = 0; i < count; i++)
        jp_buffer_free(&chunks[i].packed);
    if (result != 0)
        return result;
    kafka_tally_lose(&kafka->tally, KAFKA_LOSS_NO_TOPIC, tee->without_topic,
                     "the type '%s' makes no valid topic name, or came after %d other types",
                     tee->bad_type, OUTBOX_MAX_QUEUES);
    return 0;
}

void kafka_tee_close(struct kafka_tee *tee)
{
    struct item *items = (struct item *)tee->items.data;
    for (size_t i = 0; i < tee->items.size / sizeof(*items); i++) {
        json_decref(items[i].additions);
        json_decref(items[i].process_uuid);
    }
    jp_buffer_free(&tee->items);
}
