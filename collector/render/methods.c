#include "query/methods.h"
#include "jvmpulse/clock.h"
#include "render/json_writer.h"
#include "render/render.h"
#include "render/table.h"
#include "support/units.h"

#include <inttypes.h>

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

int render_methods_json(const void *result, FILE *out, struct jp_error *error)
{
    struct json_writer json = {.out = out};
    write_methods(&json, NULL, result);
    jw_finish(&json);
    return 0;
}

int render_methods_csv(const void *result, FILE *out, struct jp_error *error)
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

int render_methods_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct methods *methods = result;
    if (methods->rows.count == 0)
        return 0;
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
