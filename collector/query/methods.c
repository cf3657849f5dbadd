#include "query/methods.h"

#include "jvmpulse/descriptor.h"
#include "jvmpulse/formats/histogram_json.h"
#include "jvmpulse/model/calls.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

#define MILLIS_PER_MINUTE 60000

struct merge {
    struct methods *methods;
    struct query_limits *limits;
    const struct reading *reading;
    struct jp_error *error;
    const char *method; /* The only one that counts, as CLASS.METHOD; NULL for all. */
    const struct selection *selection;
    struct jp_buffer name; /* That of the record at hand, as a label set. */
};

uint64_t method_row_quantile(const struct method_row *row, double rank)
{
    const double estimate = jp_histogram_quantile(&row->histogram, rank);
    if (estimate >= (double)row->max_nanos)
        return row->max_nanos;
    return JP_MAX((uint64_t)estimate, row->min_nanos);
}

static const char *text_of(const json_t *record, const char *key)
{
    const char *text = jp_field_text(record, key);
    return text ? text : "";
}

static uint32_t intern_name(struct methods *methods, const char *name)
{
    return jp_intern(&methods->names, name, strlen(name));
}

static uint32_t intern_group(struct methods *methods, const json_t *record, struct jp_labels name)
{
    if (!methods->by || strcmp(methods->by, BY_OVERLOAD) != 0)
        return intern_name(methods, methods->by ? filter_value(methods->by, record, &name) : "");
    const char *descriptor = jp_field_text(record, "descriptor");
    JP_AUTO_BUFFER struct jp_buffer types = {0};
    if (descriptor)
        jp_put_parameter_types(&types, descriptor, strlen(descriptor));
    methods->names.failed |= types.failed;
    return jp_intern(&methods->names, types.data ? types.data : "", types.size);
}

static int merge_histogram(struct method_row *row, const json_t *record, struct jp_error *error)
{
    struct jp_histogram histogram = {0};
    const char *cause = "out of memory";
    int result = jp_histogram_from_json(json_object_get(record, "histogram"), &histogram, &cause);
    if (result == 0)
        result = jp_histogram_merge(&row->histogram, &histogram);
    jp_histogram_free(&histogram);
    return result == 0 ? 0 : jp_fail(error, result, "bad histogram: %s", cause);
}

/* A table has a copy of the names for each row. */
static size_t row_bytes(const struct methods *methods, const struct method_row *row)
{
    return sizeof(*row) + jp_intern_key_size(&methods->names, row->class_name) +
           jp_intern_key_size(&methods->names, row->method_name) +
           jp_intern_key_size(&methods->names, (uint32_t)row->group);
}

/* The label that a sample inside the record's calls has, so that filters mean the same here. */
static struct jp_labels name_of(struct merge *merge, const json_t *record)
{
    struct jp_buffer *pairs = &merge->name;
    pairs->size = 0;
    if (merge->methods->of_endpoints) {
        jp_labels_put(pairs, JP_LABEL_ENDPOINT, text_of(record, "endpoint"));
    } else {
        jp_labels_put(pairs, JP_LABEL_CALL, text_of(record, "className"));
        if (!pairs->failed)
            pairs->data[pairs->size - 1] = '.';
        const char *method = text_of(record, "methodName");
        jp_buffer_append(pairs, method, strlen(method) + 1);
    }
    return jp_labels_in(pairs);
}

static int add_record(void *context, const struct jp_record *record)
{
    struct merge *merge = context;
    struct methods *methods = merge->methods;
    const json_t *json = record->json;
    const uint64_t count = jp_field_integer(json, "count");
    const struct jp_labels name = name_of(merge, json);
    if (merge->name.failed)
        return -ENOMEM;
    if (count == 0 || !selection_has_label_set(merge->selection, name) ||
        (merge->method && strcmp(merge->method, filter_value(JP_LABEL_CALL, NULL, &name)) != 0))
        return 0;
    const int64_t minute = record->start_millis - record->start_millis % MILLIS_PER_MINUTE;
    const int64_t step = reading_step(merge->reading, record);
    const struct method_row key = {
        .period = methods->per_total ? 0 : minute - minute % step,
        .class_name = intern_name(methods, methods->of_endpoints ? "" : text_of(json, "className")),
        .method_name =
            intern_name(methods, text_of(json, methods->of_endpoints ? "endpoint" : "methodName")),
        .group = intern_group(methods, json, name),
    };
    const uint32_t number = jp_intern(&methods->rows, &key, methods->rows.key_size);
    if (methods->names.failed || methods->rows.failed)
        return -ENOMEM;
    struct method_row *row = jp_intern_entry(&methods->rows, number);
    const uint64_t min = jp_field_integer(json, "minNanos");
    const uint64_t max = jp_field_integer(json, "maxNanos");
    if (row->count == 0)
        query_limits_hold(merge->limits, row_bytes(methods, row));
    row->start_millis = row->count == 0 ? minute : JP_MIN(row->start_millis, minute);
    if (!methods->per_total) {
        row->start_millis = key.period;
        row->step_millis = JP_MAX(row->step_millis, step);
    }
    row->min_nanos = row->count == 0 ? min : JP_MIN(row->min_nanos, min);
    row->max_nanos = JP_MAX(row->max_nanos, max);
    row->count = jp_add_capped(row->count, count);
    row->thrown = jp_add_capped(row->thrown, jp_field_integer(json, "thrown"));
    row->sum_nanos = jp_add_capped(row->sum_nanos, jp_field_integer(json, "sumNanos"));
    const uint32_t buckets = row->histogram.length;
    const int result = merge_histogram(row, json, merge->error);
    if (row->histogram.length > buckets)
        query_limits_hold(merge->limits, (row->histogram.length - buckets) * sizeof(uint64_t));
    return result != 0 ? result : query_limits_check_rows(merge->limits, methods->rows.count);
}

static int compare_rows(const void *left, const void *right, void *methods)
{
    const struct method_row *a = left;
    const struct method_row *b = right;
    if (a->period != b->period)
        return a->period < b->period ? -1 : 1;
    if (a->class_name != b->class_name)
        return strcmp(methods_name(methods, a->class_name), methods_name(methods, b->class_name));
    if (a->method_name != b->method_name)
        return strcmp(methods_name(methods, a->method_name), methods_name(methods, b->method_name));
    return strcmp(methods_name(methods, a->group), methods_name(methods, b->group));
}

static int compare_times(const void *left, const void *right, void *methods)
{
    const struct method_row *a = left;
    const struct method_row *b = right;
    if (a->sum_nanos != b->sum_nanos)
        return a->sum_nanos > b->sum_nanos ? -1 : 1;
    return compare_rows(a, b, methods);
}

static void keep_slowest(struct methods *methods, uint32_t limit)
{
    struct method_row *rows = jp_intern_entry(&methods->rows, 0);
    qsort_r(rows, methods->rows.count, sizeof(*rows), compare_times, methods);
    while (methods->rows.count > limit)
        jp_histogram_free(&rows[--methods->rows.count].histogram);
}

int methods_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct methods *methods = result;
    *methods = (struct methods){
        .rows = {.key_size = offsetof(struct method_row, count),
                 .entry_size = sizeof(struct method_row)},
        .of_endpoints = strcmp(query->type->record_type, "EndpointLatency") == 0,
        .per_total = query->per_total,
        .with_histograms = query->with_histograms,
        .by = query->stacks.by,
    };
    struct selection selection = query->stacks.selection;
    selection.with_agent = methods->by && strcmp(methods->by, FILTER_KEY_AGENT) == 0;
    selection.met_calls = &query->met_calls;
    /* Rollups merge histograms without loss, so the longest may answer for a total. */
    if (methods->per_total && selection.resolution == RESOLUTION_FINEST)
        selection.resolution = RESOLUTION_AUTO;
    query->reading.by = methods->by;
    query->reading.in_steps = !methods->per_total;
    struct merge merge = {methods, selection.limits, &query->reading,
                          error,   query->search,    .selection = &selection};
    const int status = read_records(source, &selection, &query->reading, add_record, &merge, error);
    jp_buffer_free(&merge.name);
    query->found = methods->rows.count > 0;
    /* Sorting spoils the table's index, which is no longer needed. */
    if (status == 0 && query->limit > 0 && methods->rows.count > query->limit)
        keep_slowest(methods, query->limit);
    if (status == 0 && query->found)
        qsort_r(jp_intern_entry(&methods->rows, 0), methods->rows.count, sizeof(struct method_row),
                compare_rows, methods);
    return status;
}

void methods_free(void *result)
{
    struct methods *methods = result;
    for (uint32_t i = 0; i < methods->rows.count; i++)
        jp_histogram_free(&((struct method_row *)jp_intern_entry(&methods->rows, i))->histogram);
    jp_intern_free(&methods->rows);
    jp_intern_free(&methods->names);
}
