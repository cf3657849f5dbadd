#include "query/records.h"

#include "rollup/figures.h"
#include "select/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* About what the statistics of one step and value take. */
#define STEP_BYTES 32768

int records_prepare(struct query *query, struct jp_error *error)
{
    const char *type = query->stacks.selection.type;
    if (query->stacks.by && (!type || !figures_are_metrics(type)))
        return jp_fail(error, -EINVAL,
                       "--by needs --type CpuAndMemory, IO, ThreadInfo or AgentStatus");
    return 0;
}

int records_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    *(struct records *)result = (struct records){query, source};
    return 0;
}

struct cursor {
    struct query *query;
    record_visitor visit;
    void *context;
};

static int visit_record(void *context, const struct jp_record *record)
{
    const struct cursor *cursor = context;
    cursor->query->found = true;
    return cursor->visit(cursor->context, record);
}

/* The metrics of each step and each value of --by. */
struct steps {
    struct query *query;
    json_t *rows;   /* By a key that sorts in that order. */
    json_t *merged; /* By the same key; see figures_add(). */
};

static int add_to_step(void *context, const struct jp_record *record)
{
    struct steps *steps = context;
    struct query *query = steps->query;
    const int64_t step = reading_step(&query->reading, record);
    const int64_t start = record->start_millis - record->start_millis % step;
    const char *value = filter_value(query->stacks.by, record->json, NULL);
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    jp_buffer_printf(&key, "%" PRId64 " %" PRId64 " %s", start, step, value);
    if (key.failed)
        return -ENOMEM;
    if (!json_object_get(steps->rows, key.data)) {
        json_t *row = json_pack("{ss ss sI sI}", "type", record->type, "by", value, "startMillis",
                                (json_int_t)start, "endMillis", (json_int_t)(start + step));
        if (json_object_set_new(steps->rows, key.data, row) != 0 ||
            json_object_set_new(steps->merged, key.data, json_object()) != 0)
            return -ENOMEM;
        if (query_limits_hold(&query->limits, STEP_BYTES) != 0)
            return -E2BIG;
    }
    return figures_add(json_object_get(steps->merged, key.data), record);
}

static int visit_steps(const struct records *records, struct cursor *cursor, struct jp_error *error)
{
    struct query *query = records->query;
    struct selection selection = query->stacks.selection;
    selection.with_agent = strcmp(query->stacks.by, FILTER_KEY_AGENT) == 0;
    query->reading.by = query->stacks.by;
    query->reading.in_steps = true;
    json_auto_t *rows = json_object();
    json_auto_t *merged = json_object();
    struct steps steps = {query, rows, merged};
    int result =
        read_records(records->source, &selection, &query->reading, add_to_step, &steps, error);
    JP_AUTO_FREE const char **keys = sorted_keys(rows, NULL);
    result = result == 0 && !keys ? -ENOMEM : result;
    for (size_t i = 0; result == 0 && keys[i]; i++) {
        json_t *row = json_object_get(rows, keys[i]);
        json_t *statistics = figures_statistics(json_object_get(merged, keys[i]));
        result = json_object_set(row, ROLLUP_FIELD, statistics) == 0
                     ? visit_record(cursor, &(struct jp_record){.json = row})
                     : -ENOMEM;
    }
    return result;
}

int records_visit(const struct records *records, record_visitor visit, void *context,
                  struct jp_error *error)
{
    struct cursor cursor = {records->query, visit, context};
    if (records->query->stacks.by)
        return visit_steps(records, &cursor, error);
    struct selection selection = records->query->stacks.selection;
    struct reading *reading = &records->query->reading;
    /* This is how a store is exported, so it gives no rollup unasked. */
    if (selection.resolution != RESOLUTION_AUTO)
        selection.resolution = RESOLUTION_EXACT;
    reading->in_steps = !selection.type || strcmp(selection.type, "MethodArgument") != 0;
    reading->by = reading->in_steps ? "process" : NULL;
    return read_records(records->source, &selection, reading, visit_record, &cursor, error);
}
