#include "stacktrace.h"

#include "jvmpulse/profile_decode.h"

#include <string.h>

/* A small tree can stand for any amount of text, so each frame visited is paid for from this. */
#define BUDGET_BYTES (INT64_C(64) << 20)
#define FRAME_OVERHEAD_BYTES 3

bool stacktrace_is_source(const struct jp_record *record)
{
    return record->kind && strcmp(record->kind, "wall") == 0;
}

static json_t *make_template(const struct jp_record *profile)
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
        json_t *value = json_object_get(profile->json, keys[i][0]);
        if (value)
            json_object_set(template, keys[i][1], value);
    }
    return template;
}

/* Leaf first, and without native frames, as Thread.getStackTrace() has it. */
static json_t *list_frames(const struct jp_decoded_profile *profile, uint32_t node, int64_t *budget)
{
    json_t *names = json_array();
    for (; node != JP_PROFILE_ROOT && *budget > 0; node = profile->nodes[node].parent) {
        const uint32_t frame = profile->nodes[node].frame;
        const char type = profile->frame_types[frame];
        *budget -= FRAME_OVERHEAD_BYTES;
        if (type == JP_FRAME_JAVA || type == JP_FRAME_MARKER) {
            json_t *name = json_array_get(profile->frames, frame);
            json_array_append(names, name);
            *budget -= (int64_t)json_string_length(name);
        }
    }
    return names;
}

/* One observation may stand for many periods, so the weight is what compares across stacks. */
static json_int_t count_periods(const struct jp_profile_sample *sample, int64_t period)
{
    if (period <= 0)
        return (json_int_t)sample->count;
    return (json_int_t)JP_MAX((sample->weight + (uint64_t)period / 2) / (uint64_t)period, 1);
}

static bool put_sample(const struct jp_decoded_profile *profile, size_t index, json_t *template,
                       int64_t *budget, struct jp_buffer *out)
{
    const struct jp_profile_sample *sample = &profile->samples[index];
    const json_t *labels = json_array_get(profile->label_sets, sample->label_set);
    const char *thread = jp_field_text(labels, "thread");
    const char *state = jp_field_text(labels, "state");
    if (!state || strcmp(state, "IO_WAIT") == 0)
        state = "RUNNABLE";
    const int64_t budget_before = *budget;
    json_auto_t *record = json_pack("{sI ss ss sI so}", "sample", (json_int_t)index, "threadName",
                                    thread ? thread : "", "threadState", state, "count",
                                    count_periods(sample, jp_field_integer(template, "period")),
                                    "stacktrace", list_frames(profile, sample->node, budget));
    if (*budget <= 0 || json_object_update(record, template) != 0)
        return false;
    JP_AUTO_FREE char *line = json_dumps(record, JSON_COMPACT);
    if (!line)
        return false;
    *budget = JP_MIN(*budget, budget_before - (int64_t)strlen(line));
    jp_buffer_puts(out, line);
    jp_buffer_puts(out, "\n");
    return true;
}

static uint64_t put_profile(const struct jp_record *record, int64_t *budget, struct jp_buffer *out)
{
    struct jp_decoded_profile profile __attribute__((cleanup(jp_decoded_profile_free))) = {0};
    struct jp_error ignored;
    if (jp_profile_decode(record->json, &profile, &ignored) != 0)
        return 1;
    json_auto_t *template = make_template(record);
    size_t done = 0;
    while (done < profile.sample_count && put_sample(&profile, done, template, budget, out))
        done++;
    return profile.sample_count - done;
}

uint64_t stacktrace_expand(const struct jp_buffer *lines, struct jp_buffer *out)
{
    int64_t budget = BUDGET_BYTES;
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
            left_out += put_profile(&record, &budget, out);
        else
            jp_buffer_append(out, line, size + 1);
        jp_record_free(&record);
    }
    return left_out;
}
