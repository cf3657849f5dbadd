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

static int add_to_step(void *context, const struct jp_record *record)
{
    const struct records *records = context;
    struct query *query = records->query;
    const int64_t step = reading_step(&query->reading, record);
    const int64_t start = record->start_millis - record->start_millis % step;
    const char *value = filter_value(query->stacks.by, record->json, NULL);
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    jp_buffer_printf(&key, "%015" PRId64 " %08" PRId64 " %s", start, step, value);
    if (key.failed)
        return -ENOMEM;
    if (!json_object_get(records->rows, key.data)) {
        json_t *row =
            json_pack("{ss ss sI sI s{}}", "type", record->type, "by", value, "startMillis",
                      (json_int_t)start, "endMillis", (json_int_t)start + step, ROLLUP_FIELD);
        if (json_object_set_new(records->rows, key.data, row) != 0)
            return -ENOMEM;
        if (query_limits_hold(&query->limits, STEP_BYTES) != 0)
            return -E2BIG;
    }
    json_t *row = json_object_get(records->rows, key.data);
    return figures_add_statistics(json_object_get(row, ROLLUP_FIELD), record);
}

static int add_to_sums(void *sums, const struct jp_record *record)
{
    return figures_add(sums, record);
}

/* Each slot repeats the same values, so their sums are a small part of what a long range holds. */
static int sum_arguments(struct records *records, struct jp_error *error)
{
    struct query *query = records->query;
    records->rows = json_object();
    int result = records->rows ? read_records(records->source, &query->stacks.selection,
                                              &query->reading, add_to_sums, records->rows, error)
                               : -ENOMEM;
    const char *key;
    json_t *row;
    json_object_foreach (records->rows, key, row) {
        if (json_object_set_new(row, "type", json_string("MethodArgument")) != 0)
            result = -ENOMEM;
    }
    return result;
}

int records_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct records *records = result;
    *records = (struct records){query, source, NULL};
    struct selection selection = query->stacks.selection;
    if (selection.resolution == RESOLUTION_AUTO && selection.type &&
        strcmp(selection.type, "MethodArgument") == 0)
        return sum_arguments(records, error);
    if (!query->stacks.by)
        return 0;
    selection.with_agent = strcmp(query->stacks.by, FILTER_KEY_AGENT) == 0;
    query->reading.by = query->stacks.by;
    query->reading.in_steps = true;
    records->rows = json_object();
    if (!records->rows)
        return -ENOMEM;
    return read_records(source, &selection, &query->reading, add_to_step, records, error);
}

void records_free(void *result)
{
    json_decref(((struct records *)result)->rows);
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

static int visit_rows(json_t *rows, struct cursor *cursor)
{
    JP_AUTO_FREE const char **keys = sorted_keys(rows, NULL);
    int result = keys ? 0 : -ENOMEM;
    for (size_t i = 0; result == 0 && keys[i]; i++)
        result = visit_record(cursor, &(struct jp_record){.json = json_object_get(rows, keys[i])});
    return result;
}

int records_visit(const struct records *records, record_visitor visit, void *context,
                  struct jp_error *error)
{
    struct cursor cursor = {records->query, visit, context};
    if (records->rows)
        return visit_rows(records->rows, &cursor);
    struct selection selection = records->query->stacks.selection;
    struct reading *reading = &records->query->reading;
    /* This is how a store is exported, so it gives no rollup unasked. */
    if (selection.resolution != RESOLUTION_AUTO)
        selection.resolution = RESOLUTION_EXACT;
    reading->in_steps = true;
    reading->by = "process";
    return read_records(records->source, &selection, reading, visit_record, &cursor, error);
}
