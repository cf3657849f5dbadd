#include "render/methods.h"

#include "jvmpulse/model/calls.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/table.h"
#include "support/units.h"

#include <string.h>

static const struct {
    const char *field;
    const char *heading;
} durations[] = {{"sumMs", "SUM"}, {"minMs", "MIN"}, {"maxMs", "MAX"},
                 {"p50Ms", "P50"}, {"p90Ms", "P90"}, {"p99Ms", "P99"}};

static uint64_t duration_nanos(const struct method_row *row, size_t column)
{
    static const double ranks[] = {0.5, 0.9, 0.99};
    const uint64_t exact[] = {row->sum_nanos, row->min_nanos, row->max_nanos};
    return column < JP_COUNT(exact) ? exact[column]
                                    : method_row_quantile(row, ranks[column - JP_COUNT(exact)]);
}

static const char *name_field(const struct methods *methods)
{
    return methods->of_endpoints ? "endpoint" : "methodName";
}

static void write_histogram(struct json_writer *json, const struct jp_histogram *histogram)
{
    jw_object(json, "histogram");
    jw_signed(json, "scale", histogram->length > 0 ? histogram->scale : JP_HISTOGRAM_SCALE);
    jw_unsigned(json, "zeroCount", histogram->zero_count);
    jw_signed(json, "offset", histogram->length > 0 ? histogram->offset : 0);
    jw_array(json, "bucketCounts");
    for (uint32_t i = 0; i < histogram->length; i++)
        jw_unsigned(json, NULL, histogram->counts[i]);
    jw_end_array(json);
    jw_end_object(json);
}

void write_methods(struct json_writer *json, const char *key, const struct methods *methods)
{
    jw_array(json, key);
    for (uint32_t i = 0; methods && i < methods->rows.count && !ferror(json->out); i++) {
        const struct method_row *row = jp_intern_entry(&methods->rows, i);
        jw_row(json);
        if (!methods->of_endpoints)
            jw_string(json, "className", methods_name(methods, row->class_name));
        jw_string(json, name_field(methods), methods_name(methods, row->method_name));
        jw_signed(json, "startMillis", row->start_millis);
        if (row->step_millis > ROLLUP_MINUTE_MILLIS)
            jw_signed(json, "stepMillis", row->step_millis);
        jw_unsigned(json, "count", row->count);
        jw_unsigned(json, "thrown", row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++)
            jw_literal(json, durations[column].field,
                       format_exact_millis(duration_nanos(row, column)).text);
        if (methods->by)
            jw_string(json, "by", methods_name(methods, row->group));
        if (methods->with_histograms)
            write_histogram(json, &row->histogram);
        jw_end_object(json);
    }
    jw_end_array(json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    struct json_writer json = {.out = out};
    write_methods(&json, NULL, result);
    jw_finish(&json);
    return 0;
}

static int render_csv(const void *result, FILE *out, struct jp_error *error)
{
    enum {
        NAMES = 2,
        COUNTS = 3,
        BY = NAMES + COUNTS + JP_COUNT(durations)
    };
    const struct methods *methods = result;
    const size_t first = methods->of_endpoints ? 1 : 0;
    const size_t field_count = (methods->by ? BY + 1 : BY) - first;
    const char *fields[] = {"className", name_field(methods), "startMillis", "count",
                            "thrown",    [BY] = "by"};
    for (size_t column = 0; column < JP_COUNT(durations); column++)
        fields[NAMES + COUNTS + column] = durations[column].field;
    print_csv_row(out, fields + first, field_count);

    struct short_text numbers[BY - NAMES];
    for (size_t i = 0; i < JP_COUNT(numbers); i++)
        fields[NAMES + i] = numbers[i].text;
    for (uint32_t i = 0; i < methods->rows.count && !ferror(out); i++) {
        const struct method_row *row = jp_intern_entry(&methods->rows, i);
        fields[0] = methods_name(methods, row->class_name);
        fields[1] = methods_name(methods, row->method_name);
        fields[BY] = methods_name(methods, row->group);
        numbers[0] = format_value("count", (uint64_t)row->start_millis);
        numbers[1] = format_value("count", row->count);
        numbers[2] = format_value("count", row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++)
            numbers[COUNTS + column] = format_exact_millis(duration_nanos(row, column));
        print_csv_row(out, fields + first, field_count);
    }
    return 0;
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct methods *methods = result;
    if (methods->rows.count == 0)
        return 0;
    struct table table = {0};
    table_add_columns(&table, "lrr", methods->per_total ? "SINCE" : "MINUTE", "COUNT", "THROWN");
    for (size_t column = 0; column < JP_COUNT(durations); column++)
        table_add_columns(&table, "r", durations[column].heading);
    if (methods->by)
        table_add_columns(&table, "l", "BY");
    table_add_columns(&table, "l", methods->of_endpoints ? "ENDPOINT" : "METHOD");
    for (uint32_t i = 0; i < methods->rows.count; i++) {
        const struct method_row *row = jp_intern_entry(&methods->rows, i);
        table_add(&table, format_time(row->start_millis).text);
        table_add_number(&table, row->count);
        table_add_number(&table, row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++)
            table_add(&table, format_nanos((double)duration_nanos(row, column)).text);
        if (methods->by)
            table_add(&table, methods_name(methods, row->group));
        JP_AUTO_BUFFER struct jp_buffer name = {0};
        jp_buffer_printf(&name, "%s%s%s", methods_name(methods, row->class_name),
                         methods->of_endpoints ? "" : ".", methods_name(methods, row->method_name));
        table_add(&table, name.data);
    }
    return table_finish(&table, out);
}

static int parse_method_split(const struct flag_use *use)
{
    use->query->stacks.by = use->value;
    return strcmp(use->value, BY_OVERLOAD) == 0 ? 0 : parse_by(use);
}

static int parse_per(const struct flag_use *use)
{
    const int index =
        parse_choice("period", use->value, (const char *[]){"minute", "total", NULL}, use->error);
    use->query->per_total = index == 1;
    return JP_MIN(index, 0);
}

static int parse_method(const struct flag_use *use)
{
    use->query->search = use->value;
    return 0;
}

static const struct query_flag methods_flag_method = {
    "method", "NAME", parse_method, .help = "only this method, such as com.acme.Dao.find"};
static const struct query_flag methods_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list only the N rows with the most time"};
static const struct query_flag methods_flag_by = {
    "by", "KEY", parse_method_split,
    .help = "split by overload, or by a key such as process or host"};
static const struct query_flag methods_flag_per = {
    "per", "PERIOD", parse_per, .help = "a row for each minute (the default), or one total"};

static const struct query_flag methods_flag_histogram = {
    "histogram", NULL, parse_switch, FIELD(bool, with_histograms),
    .help = "in JSON, add each row's histogram"};
static const struct query_flag endpoints_flag_by = {
    "by", "KEY", parse_by, .help = "split by a key such as process or host"};

static int explain_methods(struct query *query, struct source *source, struct jp_error *error)
{
    if (query->search)
        return jp_fail(&query->notice, 0, "no call of %.200s was timed", query->search);
    return jp_fail(&query->notice, 0, "%s",
                   query->met_calls.timed ? "no timed method passes the filters on call"
                                          : "no timed method was called; the agent's methods= "
                                            "option chooses what to time");
}

static int explain_endpoints(struct query *query, struct source *source, struct jp_error *error)
{
    if (!query->met_calls.requests)
        return calls_explain_no_request(query, source, "no request was seen", error);
    return jp_fail(&query->notice, 0, "no request passes the filters on endpoint");
}

#define LATENCY_FLAGS \
    &methods_flag_limit, &methods_flag_histogram, &flag_resolution, &flag_time_limit
#define LATENCY_FORMATS                                      \
    FORMATS({"table", CONTENT_TEXT, .render = render_table}, \
            {"json", CONTENT_JSON, .render = render_json},   \
            {"csv", "text/csv; charset=utf-8", .render = render_csv})

const struct query_type methods_query = {
    .name = "methods",
    .summary = "show the durations of timed methods, by minute",
    .record_type = "MethodLatency",
    .flags = FLAGS(COMMON_FLAGS, &methods_flag_by, &methods_flag_per, &methods_flag_method,
                   LATENCY_FLAGS),
    .keys = KEYS(JP_LABEL_CALL),
    .formats = LATENCY_FORMATS,
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h",
                         "run.jsonl --per total --format csv --output methods.csv",
                         "http://127.0.0.1:4747 --per total --by host"),
    .run = methods_run,
    .result_size = sizeof(struct methods),
    .free_result = methods_free,
    .explain_empty = explain_methods,
};

const struct query_type endpoints_query = {
    .name = "endpoints",
    .summary = "show the durations of requests, by endpoint and minute",
    .record_type = "EndpointLatency",
    .flags = FLAGS(COMMON_FLAGS, &endpoints_flag_by, &methods_flag_per, LATENCY_FLAGS),
    .keys = KEYS(JP_LABEL_ENDPOINT),
    .formats = LATENCY_FORMATS,
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h --per total",
                         "run.jsonl --where 'endpoint=GET /order/{id}' --format csv"),
    .run = methods_run,
    .result_size = sizeof(struct methods),
    .free_result = methods_free,
    .explain_empty = explain_endpoints,
};
