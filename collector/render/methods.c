#include "render/methods.h"

#include "jvmpulse/clock.h"
#include "query/flags.h"
#include "render/table.h"
#include "support/units.h"

#include <inttypes.h>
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

/* Exact to the nanosecond, which a double would not be. */
static struct short_text exact_millis(uint64_t nanos)
{
    struct short_text result;
    snprintf(result.text, sizeof(result.text), "%" PRIu64 ".%06" PRIu64, nanos / JP_NANOS_PER_MILLI,
             nanos % JP_NANOS_PER_MILLI);
    return result;
}

void write_methods(struct json_writer *json, const char *key, const struct methods *methods)
{
    jw_array(json, key);
    for (uint32_t i = 0; methods && i < methods->rows.count && !ferror(json->out); i++) {
        const struct method_row *row = jp_intern_entry(&methods->rows, i);
        jw_row(json);
        jw_string(json, "className", methods_name(methods, row->class_name));
        jw_string(json, "methodName", methods_name(methods, row->method_name));
        jw_signed(json, "startMillis", row->start_millis);
        if (row->step_millis > ROLLUP_MINUTE_MILLIS)
            jw_signed(json, "stepMillis", row->step_millis);
        jw_unsigned(json, "count", row->count);
        jw_unsigned(json, "thrown", row->thrown);
        for (size_t column = 0; column < JP_COUNT(durations); column++)
            jw_literal(json, durations[column].field,
                       exact_millis(duration_nanos(row, column)).text);
        if (methods->by)
            jw_string(json, "by", methods_name(methods, row->group));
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
    const size_t field_count = methods->by ? BY + 1 : BY;
    const char *fields[] = {"className", "methodName", "startMillis",
                            "count",     "thrown",     [BY] = "by"};
    for (size_t column = 0; column < JP_COUNT(durations); column++)
        fields[NAMES + COUNTS + column] = durations[column].field;
    print_csv_row(out, fields, field_count);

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
            numbers[COUNTS + column] = exact_millis(duration_nanos(row, column));
        print_csv_row(out, fields, field_count);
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
    table_add_columns(&table, "l", "METHOD");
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
        jp_buffer_printf(&name, "%s.%s", methods_name(methods, row->class_name),
                         methods_name(methods, row->method_name));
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

static void explain_empty(struct query *query)
{
    if (query->search)
        jp_fail(&query->notice, 0, "no call of %.200s was timed", query->search);
    else
        jp_fail(&query->notice, 0,
                "no timed method was called; the agent's methods= option chooses what to time");
}

const struct query_type methods_query = {
    .name = "methods",
    .summary = "show the durations of timed methods, by minute",
    .record_type = "MethodLatency",
    .flags = FLAGS(COMMON_FLAGS, &methods_flag_by, &methods_flag_per, &methods_flag_method,
                   &methods_flag_limit, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json},
                       {"csv", "text/csv; charset=utf-8", .render = render_csv}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where service=checkout --from 1h",
                         "run.jsonl --per total --format csv --output methods.csv",
                         "http://127.0.0.1:4747 --per total --by host"),
    .run = methods_run,
    .result_size = sizeof(struct methods),
    .free_result = methods_free,
    .explain_empty = explain_empty,
};
