#include "stacktrace.h"

#include "jvmpulse/model/block.h"

#include <string.h>

/* A small tree can stand for any amount of text, so each frame visited counts against this. */
#define MAX_BYTES (INT64_C(64) << 20)
#define FRAME_OVERHEAD_BYTES 3

bool stacktrace_is_source(const struct jp_record *record)
{
    return record->kind && strcmp(record->kind, "wall") == 0;
}

static json_t *make_template(const struct jp_record *record)
{
    static const char *const keys[][2] = {
        {"schema", "schema"},
        {"processUuid", "processUuid"},
        {"seq", "seq"},
        {"epochMillis", "epochMillis"},
        {"host", "host"},
        {"name", "name"},
        {"service", "service"},
        {"appId", "appId"},
        {"role", "role"},
        {"executor", "executor"},
        {"tag", "tag"},
        {"cluster", "cluster"},
        {"period", "period"},
        {"startMillis", "startEpoch"},
        {"endMillis", "endEpoch"},
    };
    json_t *template = json_pack("{ss sn}", "type", STACKTRACE_TYPE, "appId");
    for (size_t i = 0; i < JP_COUNT(keys); i++) {
        json_t *value = json_object_get(record->json, keys[i][0]);
        if (value)
            json_object_set(template, keys[i][1], value);
    }
    return template;
}

/* Leaf first, and without native frames, as Thread.getStackTrace() has it. */
static json_t *list_frames(const struct jp_block *block, uint32_t node, int64_t *room)
{
    json_t *names = json_array();
    for (; node != JP_BLOCK_ROOT && *room > 0; node = jp_block_node(block, node)->parent) {
        const uint32_t frame = jp_block_node(block, node)->frame;
        const enum jp_frame_type type = jp_block_frame_type(block, frame);
        *room -= FRAME_OVERHEAD_BYTES;
        if (type == JP_FRAME_JAVA || type == JP_FRAME_MARKER) {
            json_array_append_new(names, json_string_nocheck(jp_block_frame_name(block, frame)));
            *room -= (int64_t)jp_block_frame_size(block, frame);
        }
    }
    return names;
}

/* One observation may stand for many periods, so the weight is what compares across stacks. */
static json_int_t count_periods(const struct jp_sample *sample, int64_t period)
{
    if (period <= 0)
        return (json_int_t)sample->count;
    return (json_int_t)JP_MAX((sample->weight + (uint64_t)period / 2) / (uint64_t)period, 1);
}

static bool put_sample(const struct jp_block *block, size_t index, json_t *template, int64_t *room,
                       struct jp_buffer *out)
{
    const struct jp_sample *sample = jp_block_sample(block, index);
    const struct jp_labels labels = jp_block_labels(block, sample->label_set);
    const char *thread = jp_labels_get(labels, "thread");
    const char *state = jp_labels_get(labels, "state");
    if (!state || strcmp(state, "IO_WAIT") == 0)
        state = "RUNNABLE";
    const int64_t room_before = *room;
    json_auto_t *record = json_pack("{sI ss ss sI so}", "sample", (json_int_t)index, "threadName",
                                    thread ? thread : "", "threadState", state, "count",
                                    count_periods(sample, block->period), "stacktrace",
                                    list_frames(block, sample->node, room));
    if (*room <= 0 || json_object_update(record, template) != 0)
        return false;
    JP_AUTO_FREE char *line = json_dumps(record, JSON_COMPACT);
    if (!line)
        return false;
    *room = JP_MIN(*room, room_before - (int64_t)strlen(line));
    jp_buffer_puts(out, line);
    jp_buffer_puts(out, "\n");
    return true;
}

static uint64_t put_profile(const struct jp_record *record, int64_t *room, struct jp_buffer *out)
{
    const struct jp_block *block = record->block;
    struct jp_error ignored;
    if (jp_record_decode(record, JP_COLUMNS_ALL, &ignored) != 0)
        return 1;
    json_auto_t *template = make_template(record);
    size_t done = 0;
    while (done < block->samples.count && put_sample(block, done, template, room, out))
        done++;
    return block->samples.count - done;
}

uint64_t stacktrace_expand(const struct jp_buffer *lines, struct jp_buffer *out)
{
    int64_t room = MAX_BYTES;
    uint64_t left_out = 0;
    for (size_t at = 0, size; at < lines->size; at += size + 1) {
        const char *line = lines->data + at;
        size = strcspn(line, "\n");
        struct jp_record record;
        struct jp_error ignored;
        if (jp_record_parse_stored(line, size, &record, &ignored) != 0) {
            left_out++;
            continue;
        }
        if (stacktrace_is_source(&record))
            left_out += put_profile(&record, &room, out);
        else
            jp_buffer_append(out, line, size + 1);
        jp_record_free(&record);
    }
    return left_out;
}
