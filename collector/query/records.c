#include "query/records.h"

#include "rollup/events.h"
#include "rollup/figures.h"
#include "select/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* About what the statistics of one step and value take. */
#define STEP_BYTES 32768
/* The least that a pause, a deadlock or an error takes. */
#define EVENT_BYTES 4096

int records_prepare(struct query *query, struct jp_error *error)
{
    const char *type = query->stacks.selection.type;
    if (query->stacks.by && (!type || !figures_are_metrics(type)))
        return jp_fail(
            error, -EINVAL,
            "--by needs --type CpuAndMemory, IO, ThreadInfo, AgentStatus or SparkExecutor");
    if (query->limit > 0 && (!type || !is_event_type(type)))
        return jp_fail(error, -EINVAL, "--limit needs --type Pause or Deadlock or OutOfMemory");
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

/* Each pause has a row to itself until there are too many. Then each step of time has one. */
static int keep_event(struct records *records, json_t *event)
{
    const char *type = records->query->stacks.selection.type;
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    if (records->step_millis > 0)
        jp_buffer_printf(&key, "%" PRId64,
                         jp_field_integer(event, "startMillis") / records->step_millis);
    else
        event_put_key(type, event, &key);
    return events_keep(records->rows, type, &key, event);
}

static int double_step(struct records *records)
{
    json_auto_t *finer = records->rows;
    records->rows = json_object();
    records->step_millis = JP_MAX(2 * records->step_millis, 1);
    int result = 0;
    const char *key;
    json_t *pause;
    json_object_foreach (finer, key, pause)
        result = result == 0 ? keep_event(records, pause) : result;
    return result;
}

static int add_event(void *context, const struct jp_record *record)
{
    struct records *records = context;
    struct query *query = records->query;
    int result = keep_event(records, record->json);
    while (result == 0 && query->reading.in_steps && json_object_size(records->rows) > query->limit)
        result = double_step(records);
    if (result != 0 || json_object_size(records->rows) <= records->most_rows)
        return result;
    records->most_rows++;
    return query_limits_hold(&query->limits, JP_MAX(record->footprint, EVENT_BYTES));
}

static int compare_pauses(const void *left, const void *right, void *rows)
{
    const json_t *a = json_object_get(rows, *(const char *const *)left);
    const json_t *b = json_object_get(rows, *(const char *const *)right);
    const int order =
        JP_COMPARE(jp_field_integer(a, "startMillis"), jp_field_integer(b, "startMillis"));
    return order != 0 ? order : event_outranks(PAUSE_TYPE, b, a) - event_outranks(PAUSE_TYPE, a, b);
}

static int compare_latest_first(const void *left, const void *right, void *rows)
{
    const json_t *a = json_object_get(rows, *(const char *const *)left);
    const json_t *b = json_object_get(rows, *(const char *const *)right);
    return event_outranks(DEADLOCK_TYPE, b, a) - event_outranks(DEADLOCK_TYPE, a, b);
}

/* These need not tell their processes apart, so they can come from rollups of whole services. */
static int choose_events(struct records *records, struct jp_error *error)
{
    struct query *query = records->query;
    query->reading.in_steps = strcmp(query->stacks.selection.type, PAUSE_TYPE) == 0;
    records->compare = query->reading.in_steps ? compare_pauses : compare_latest_first;
    records->rows = json_object();
    const int result = records->rows ? read_records(records->source, &query->stacks.selection,
                                                    &query->reading, add_event, records, error)
                                     : -ENOMEM;
    if (json_object_size(records->rows) > query->limit)
        jp_fail(&query->cut, 0, "listed %u of %zu %s", query->limit,
                json_object_size(records->rows),
                strcmp(query->stacks.selection.type, DEADLOCK_TYPE) == 0 ? "deadlocks" : "errors");
    return result;
}

int records_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct records *records = result;
    *records = (struct records){.query = query, .source = source};
    if (query->limit > 0)
        return choose_events(records, error);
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

static int visit_rows(const struct records *records, struct cursor *cursor)
{
    json_t *rows = records->rows;
    const size_t limit = records->query->limit > 0 ? records->query->limit : SIZE_MAX;
    JP_AUTO_FREE const char **keys = sorted_keys(rows, records->compare);
    int result = keys ? 0 : -ENOMEM;
    for (size_t i = 0; result == 0 && keys[i] && i < limit; i++)
        result = visit_record(cursor, &(struct jp_record){.json = json_object_get(rows, keys[i])});
    return result;
}

int records_visit(const struct records *records, record_visitor visit, void *context,
                  struct jp_error *error)
{
    struct cursor cursor = {records->query, visit, context};
    if (records->rows)
        return visit_rows(records, &cursor);
    struct selection selection = records->query->stacks.selection;
    struct reading *reading = &records->query->reading;
    /* This is how a store is exported, so it gives no rollup unasked. */
    if (selection.resolution != RESOLUTION_AUTO)
        selection.resolution = RESOLUTION_EXACT;
    reading->in_steps = true;
    reading->by = "process";
    return read_records(records->source, &selection, reading, visit_record, &cursor, error);
}
