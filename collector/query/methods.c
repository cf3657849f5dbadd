/* Merges MethodLatency records into one row for each method, by minute or in total. */
#include "jvmpulse/clock.h"
#include "jvmpulse/descriptor.h"
#include "jvmpulse/histogram.h"
#include "jvmpulse/intern.h"
#include "query/print.h"
#include "query/request.h"
#include "select/selection.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MILLIS_PER_MINUTE 60000

struct row {
    /* The key. */
    int64_t period;
    uint32_t class_name;
    uint32_t method_name;
    uint64_t group; /* The value of --by, as a name. Its width leaves the key no padding. */

    uint64_t count;
    int64_t start_millis; /* Of its first minute. */
    uint64_t thrown;
    uint64_t sum_nanos;
    uint64_t min_nanos;
    uint64_t max_nanos;
    struct jp_histogram histogram;
};

struct methods {
    struct jp_intern names;
    struct jp_intern rows;
    bool per_total;
    const char *by;
    struct query_limits *limits;
    struct jp_error *error;
};

static const struct {
    const char *field;
    const char *heading;
} durations[] = {{"sumMs", "SUM"}, {"minMs", "MIN"}, {"maxMs", "MAX"},
                 {"p50Ms", "P50"}, {"p90Ms", "P90"}, {"p99Ms", "P99"}};

static uint64_t quantile(const struct row *row, double rank)
{
    const double estimate = jp_histogram_quantile(&row->histogram, rank);
    if (estimate >= (double)row->max_nanos)
        return row->max_nanos;
    return JP_MAX((uint64_t)estimate, row->min_nanos);
}

static uint64_t duration_nanos(const struct row *row, size_t column)
{
    static const double ranks[] = {0.5, 0.9, 0.99};
    const uint64_t exact[] = {row->sum_nanos, row->min_nanos, row->max_nanos};
    return column < JP_COUNT(exact) ? exact[column]
                                    : quantile(row, ranks[column - JP_COUNT(exact)]);
}

static uint32_t intern_name(struct methods *methods, const json_t *record, const char *key)
{
    const char *name = jp_field_text(record, key);
    return jp_intern(&methods->names, name ? name : "", name ? strlen(name) : 0);
}

static uint32_t intern_group(struct methods *methods, const json_t *record)
{
    if (!methods->by || strcmp(methods->by, BY_OVERLOAD) != 0) {
        const char *value = methods->by ? filter_value(methods->by, record, NULL) : "";
        return jp_intern(&methods->names, value, strlen(value));
    }
    const char *descriptor = jp_field_text(record, "descriptor");
    JP_AUTO_BUFFER struct jp_buffer types = {0};
    if (descriptor)
        jp_put_parameter_types(&types, descriptor, strlen(descriptor));
    methods->names.failed |= types.failed;
    return jp_intern(&methods->names, types.data ? types.data : "", types.size);
}

static int merge_histogram(struct row *row, const json_t *record, struct jp_error *error)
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
static size_t row_bytes(const struct methods *methods, const struct row *row)
{
    return sizeof(*row) + jp_intern_key_size(&methods->names, row->class_name) +
           jp_intern_key_size(&methods->names, row->method_name) +
           jp_intern_key_size(&methods->names, (uint32_t)row->group);
}

static int add_record(void *context, const struct jp_record *record)
{
    struct methods *methods = context;
    const json_t *json = record->json;
    const uint64_t count = jp_field_integer(json, "count");
    if (count == 0)
        return 0;
    const int64_t minute = record->start_millis - record->start_millis % MILLIS_PER_MINUTE;
    const struct row key = {
        .period = methods->per_total ? 0 : minute,
        .class_name = intern_name(methods, json, "className"),
        .method_name = intern_name(methods, json, "methodName"),
        .group = intern_group(methods, json),
    };
    const uint32_t number = jp_intern(&methods->rows, &key, methods->rows.key_size);
    if (methods->names.failed || methods->rows.failed)
        return -ENOMEM;
    struct row *row = jp_intern_entry(&methods->rows, number);
    const uint64_t min = jp_field_integer(json, "minNanos");
    const uint64_t max = jp_field_integer(json, "maxNanos");
    if (row->count == 0)
        query_limits_hold(methods->limits, row_bytes(methods, row));
    row->start_millis = row->count == 0 ? minute : JP_MIN(row->start_millis, minute);
    row->min_nanos = row->count == 0 ? min : JP_MIN(row->min_nanos, min);
    row->max_nanos = JP_MAX(row->max_nanos, max);
    row->count = jp_add_capped(row->count, count);
    row->thrown = jp_add_capped(row->thrown, jp_field_integer(json, "thrown"));
    row->sum_nanos = jp_add_capped(row->sum_nanos, jp_field_integer(json, "sumNanos"));
    const uint32_t buckets = row->histogram.length;
    const int result = merge_histogram(row, json, methods->error);
    if (row->histogram.length > buckets)
        query_limits_hold(methods->limits, (row->histogram.length - buckets) * sizeof(uint64_t));
    return result != 0 ? result : query_limits_check_rows(methods->limits, methods->rows.count);
}

static const char *name_of(const struct methods *methods, uint32_t name)
{
    return jp_intern_entry(&methods->names, name);
}

static int compare_rows(const void *left, const void *right, void *methods)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->period != b->period)
        return a->period < b->period ? -1 : 1;
    if (a->class_name != b->class_name)
        return strcmp(name_of(methods, a->class_name), name_of(methods, b->class_name));
    if (a->method_name != b->method_name)
        return strcmp(name_of(methods, a->method_name), name_of(methods, b->method_name));
    return strcmp(name_of(methods, a->group), name_of(methods, b->group));
}

static void print_millis(FILE *out, uint64_t nanos)
{
    fprintf(out, "%" PRIu64 ".%06" PRIu64, nanos / JP_NANOS_PER_MILLI, nanos % JP_NANOS_PER_MILLI);
}

static void print_as_json(const struct methods *methods, FILE *out)
{
    fputc('[', out);
    for (uint32_t i = 0; i < methods->rows.count; i++) {
        const struct row *row = jp_intern_entry(&methods->rows, i);
        fprintf(out, "%s{\"className\":", i > 0 ? ",\n" : "");
        print_json_string(out, name_of(methods, row->class_name));
        fputs(",\"methodName\":", out);
        print_json_string(out, name_of(methods, row->method_name));
        fprintf(out, ",\"startMillis\":%" PRId64 ",\"count\":%" PRIu64 ",\"thrown\":%" PRIu64,
                row->start_millis, row->count, row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++) {
            fprintf(out, ",\"%s\":", durations[column].field);
            print_millis(out, duration_nanos(row, column));
        }
        if (methods->by) {
            fputs(",\"by\":", out);
            print_json_string(out, name_of(methods, row->group));
        }
        fputc('}', out);
    }
    fputs("]\n", out);
}

static void print_as_csv(const struct methods *methods, FILE *out)
{
    fputs("className,methodName,startMillis,count,thrown", out);
    for (size_t column = 0; column < JP_COUNT(durations); column++)
        fprintf(out, ",%s", durations[column].field);
    fputs(methods->by ? ",by\n" : "\n", out);
    for (uint32_t i = 0; i < methods->rows.count; i++) {
        const struct row *row = jp_intern_entry(&methods->rows, i);
        print_csv_field(out, name_of(methods, row->class_name));
        fputc(',', out);
        print_csv_field(out, name_of(methods, row->method_name));
        fprintf(out, ",%" PRId64 ",%" PRIu64 ",%" PRIu64, row->start_millis, row->count,
                row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++) {
            fputc(',', out);
            print_millis(out, duration_nanos(row, column));
        }
        if (methods->by) {
            fputc(',', out);
            print_csv_field(out, name_of(methods, row->group));
        }
        fputc('\n', out);
    }
}

static int print_as_table(const struct methods *methods, FILE *out)
{
    struct table table = {.column_count = JP_COUNT(durations) + (methods->by ? 5 : 4),
                          .alignment = "lrrrrrrrrll"};
    table_add(&table, methods->per_total ? "SINCE" : "MINUTE");
    table_add(&table, "COUNT");
    table_add(&table, "THROWN");
    for (size_t column = 0; column < JP_COUNT(durations); column++)
        table_add(&table, durations[column].heading);
    if (methods->by)
        table_add(&table, "BY");
    table_add(&table, "METHOD");
    for (uint32_t i = 0; i < methods->rows.count; i++) {
        const struct row *row = jp_intern_entry(&methods->rows, i);
        table_add(&table, format_time(row->start_millis).text);
        table_add_number(&table, row->count);
        table_add_number(&table, row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++)
            table_add(&table, format_nanos((double)duration_nanos(row, column)).text);
        if (methods->by)
            table_add(&table, name_of(methods, row->group));
        JP_AUTO_BUFFER struct jp_buffer name = {0};
        jp_buffer_printf(&name, "%s.%s", name_of(methods, row->class_name),
                         name_of(methods, row->method_name));
        table_add(&table, name.data);
    }
    return table_finish(&table, out);
}

static int print_rows(struct methods *methods, enum format_id format, FILE *out)
{
    const uint32_t count = methods->rows.count;
    /* This spoils the table's index, which is no longer needed. */
    if (count > 0)
        qsort_r(jp_intern_entry(&methods->rows, 0), count, sizeof(struct row), compare_rows,
                methods);
    if (format == FORMAT_JSON)
        print_as_json(methods, out);
    else if (format == FORMAT_CSV)
        print_as_csv(methods, out);
    else if (count > 0)
        return print_as_table(methods, out);
    return 0;
}

int run_methods(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    struct methods methods = {
        .rows = {.key_size = offsetof(struct row, count), .entry_size = sizeof(struct row)},
        .per_total = query->per_total,
        .by = query->stacks.by,
        .limits = &query->limits,
        .error = error,
    };
    int result = selection_scan(&query->stacks.selection, source, add_record, &methods, error);
    query->found = methods.rows.count > 0;
    if (result == 0)
        result = print_rows(&methods, query->format->id, out);
    for (uint32_t i = 0; i < methods.rows.count; i++)
        jp_histogram_free(&((struct row *)jp_intern_entry(&methods.rows, i))->histogram);
    jp_intern_free(&methods.rows);
    jp_intern_free(&methods.names);
    return result;
}
