#include "query/application.h"
#include "query/calls.h"
#include "query/flags.h"
#include "render/json_writer.h"
#include "render/table.h"
#include "support/message.h"
#include "support/units.h"

#include <ctype.h>
#include <string.h>

/* A wider matrix does not fit a terminal; the ranking still names each row's largest cell. */
#define MAX_COLUMNS 16
#define MAX_OTHERS_NAMED 5

static const struct {
    const char *field;
    const char *heading;
} activities[ACTIVITIES] = {
    [ON_CPU] = {"onCpu", "ON-CPU"},
    [BACK_PRESSURED] = {"backPressured", "BACK-PRESSURED"},
    [IDLE] = {"idle", "IDLE"},
    [OTHER_WAIT] = {"other", "OTHER"},
};

static bool has_shares(const struct matrix *matrix)
{
    return strcmp(matrix->by, "operator") == 0;
}

static double task_time(const struct amounts *amounts)
{
    double total = 0;
    for (size_t i = 0; i < ACTIVITIES; i++)
        total += (double)amounts->activities[i];
    return total;
}

static void write_amounts(struct json_writer *json, const struct matrix *matrix, const char *name,
                          const struct amounts *amounts)
{
    jw_string(json, "name", name);
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        if (!jp_kinds[i].is_level)
            jw_unsigned(json, jp_kinds[i].name, amounts->kinds[i]);
    }
    if (!has_shares(matrix))
        return;
    const double total = task_time(amounts);
    if (total == 0) {
        jw_literal(json, "shares", "null");
        return;
    }
    jw_object(json, "shares");
    for (size_t i = 0; i < ACTIVITIES; i++)
        jw_real(json, activities[i].field, (double)amounts->activities[i] / total);
    jw_end_object(json);
}

static void write_row(struct json_writer *json, const struct matrix *matrix,
                      const struct matrix_row *row)
{
    jw_row(json);
    write_amounts(json, matrix, row->name, &row->amounts);
    if (row->largest)
        jw_real(json, "skew", row->skew);
    else
        jw_literal(json, "skew", "null");
    jw_array(json, "cells");
    for (size_t i = 0; i < row->cell_count; i++) {
        jw_object(json, NULL);
        write_amounts(json, matrix, row->cells[i].name, &row->cells[i].amounts);
        jw_bool(json, "skewed", row->cells[i].skewed);
        jw_end_object(json);
    }
    jw_end_array(json);
    jw_end_object(json);
}

static int render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct matrix *matrix = result;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_string(&json, "by", matrix->by);
    jw_string(&json, "across", matrix->across);
    jw_string(&json, "kind", jp_kinds[matrix->kind].name);
    const int status = jw_value(&json, "applications", matrix->applications);
    jw_unsigned(&json, "count", matrix->row_count);
    jw_array(&json, "rows");
    for (size_t i = 0; i < matrix->rows_shown && !ferror(out); i++)
        write_row(&json, matrix, &matrix->rows[i]);
    jw_end_array(&json);
    jw_end_object(&json);
    jw_finish(&json);
    return status;
}

/* As the filter that selects it. */
static void print_application(const json_t *application, FILE *out)
{
    const char *key = *jp_field_text(application, "appId") ? "appId" : "service";
    fprintf(out, "%s=", key);
    print_plain(out, jp_field_text(application, key));
}

static void print_heading(json_t *applications, FILE *out)
{
    const size_t count = json_array_size(applications);
    print_application(json_array_get(applications, 0), out);
    if (count > 1)
        fprintf(out, ", the latest of %zu applications. --where chooses another:", count);
    for (size_t i = 1; i < count && i <= MAX_OTHERS_NAMED; i++) {
        fputs("\n  ", out);
        print_application(json_array_get(applications, i), out);
    }
    fputs(count > MAX_OTHERS_NAMED + 1 ? "\n  ...\n\n" : "\n\n", out);
}

static struct short_text format_kind(const struct amounts *amounts, size_t kind)
{
    return format_value(jp_kinds[kind].unit, amounts->kinds[kind]);
}

static void add_skew(struct table *table, const struct matrix *matrix, const struct matrix_row *row)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (row->largest)
        jp_buffer_printf(&text, "%.1fx", row->skew);
    if (row->largest && row->largest->skewed)
        jp_buffer_printf(&text, " * %s %s", matrix->across, row->largest->name);
    table->cells.failed |= text.failed;
    table_add(table, text.data);
}

static void add_column(struct table *table, const char *alignment, const char *name)
{
    struct short_text heading = {0};
    for (size_t i = 0; name[i] && i + 1 < sizeof(heading.text); i++)
        heading.text[i] = (char)toupper(name[i]);
    table_add_columns(table, alignment, heading.text);
}

/* The kinds that most jobs lack have a column only where they tell something. */
static bool has_column(const struct matrix *matrix, size_t kind)
{
    bool is_shown = kind <= JP_KIND_ALLOC || kind == matrix->kind;
    for (size_t i = 0; !is_shown && i < matrix->rows_shown; i++)
        is_shown = matrix->rows[i].amounts.kinds[kind] > 0;
    return is_shown;
}

static int print_ranking(const struct matrix *matrix, FILE *out)
{
    const size_t share_count = has_shares(matrix) ? ACTIVITIES : 0;
    struct table table = {0};
    add_column(&table, "l", matrix->by);
    bool columns[JP_KIND_COUNT];
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        columns[i] = has_column(matrix, i);
        if (columns[i])
            add_column(&table, "r", jp_kinds[i].name);
    }
    for (size_t i = 0; i < share_count; i++)
        add_column(&table, "r", activities[i].heading);
    add_column(&table, "l", "SKEW");
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++) {
        const uint64_t total = (uint64_t)JP_MIN(task_time(&row->amounts), (double)INT64_MAX);
        table_add(&table, row->name);
        for (size_t i = 0; i < JP_KIND_COUNT; i++) {
            if (columns[i])
                table_add(&table, format_kind(&row->amounts, i).text);
        }
        for (size_t i = 0; i < share_count; i++)
            table_add(&table, total ? format_share(row->amounts.activities[i], total).text : NULL);
        add_skew(&table, matrix, row);
    }
    return table_finish(&table, out);
}

/* Fills `names` in order. Returns their number, or MAX_COLUMNS + 1 if there are more. */
static size_t find_columns(const struct matrix *matrix, const char *names[MAX_COLUMNS + 1])
{
    size_t count = 0;
    for (size_t i = 0; i < matrix->cell_count && count <= MAX_COLUMNS; i++) {
        const char *name = matrix->cells[i].name;
        size_t at = 0;
        while (at < count && strverscmp(names[at], name) < 0)
            at++;
        if (at < count && strcmp(names[at], name) == 0)
            continue;
        memmove(&names[at + 1], &names[at], (count++ - at) * sizeof(*names));
        names[at] = name;
    }
    return count;
}

static void add_cell(struct table *table, const struct matrix_cell *cell, size_t kind)
{
    char text[sizeof(struct short_text) + 2];
    snprintf(text, sizeof(text), "%s%s", cell->skewed ? "* " : "",
             format_kind(&cell->amounts, kind).text);
    table_add(table, text);
}

static int print_matrix(const struct matrix *matrix, FILE *out)
{
    const char *names[MAX_COLUMNS + 1];
    const size_t count = find_columns(matrix, names);
    if (count > MAX_COLUMNS) {
        fprintf(out, "\nThere are over %d %ss: --format json and the page show each.\n",
                MAX_COLUMNS, matrix->across);
        return 0;
    }
    fprintf(out, "\n%s by %s (* is skewed):\n", jp_kinds[matrix->kind].name, matrix->across);
    struct table table = {0};
    add_column(&table, "l", matrix->by);
    for (size_t i = 0; i < count; i++)
        table_add_columns(&table, "r", *names[i] ? names[i] : NULL);
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++) {
        table_add(&table, row->name);
        for (size_t i = 0, next = 0; i < count; i++) {
            if (next < row->cell_count && strcmp(row->cells[next].name, names[i]) == 0)
                add_cell(&table, &row->cells[next++], matrix->kind);
            else
                table_add(&table, NULL);
        }
    }
    return table_finish(&table, out);
}

static int render_table(const void *result, FILE *out, struct jp_error *error)
{
    const struct matrix *matrix = result;
    if (matrix->row_count == 0)
        return 0;
    print_heading(matrix->applications, out);
    const int status = print_ranking(matrix, out);
    return status == 0 ? print_matrix(matrix, out) : status;
}

static int parse_ranking_kind(const struct flag_use *use)
{
    const char *names[JP_KIND_COUNT + 1] = {0};
    size_t count = 0;
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (!kind->is_level)
            names[count++] = kind->name;
    }
    const int index = parse_choice("kind", use->value, names, use->error);
    if (index >= 0)
        use->query->kind = names[index];
    return JP_MIN(index, 0);
}

static void put_kind_help(struct jp_buffer *out)
{
    jp_buffer_puts(out, "rank by ");
    put_kind_names(out, " (the default)", false);
}

static int parse_rows(const struct flag_use *use)
{
    static const char *const names[] = {"stage", "operator", NULL};
    const int index = parse_choice("value of --by", use->value, names, use->error);
    if (index >= 0)
        use->query->stacks.by = names[index];
    return JP_MIN(index, 0);
}

static const struct query_flag application_flag_kind = {"kind", "KIND", parse_ranking_kind,
                                                        .put_help = put_kind_help};
static const struct query_flag application_flag_by = {
    "by", "KEY", parse_rows, .help = "stage or operator; by default, whichever the data has"};
static const struct query_flag application_flag_limit = {
    "limit", "N", parse_count, FIELD(uint32_t, limit),
    .help = "list only the first N stages or operators"};

static int explain_empty(struct query *query, struct source *source, struct jp_error *error)
{
    return jp_fail(&query->notice, 0,
                   "no sample in the selection has the label %s; Spark's executors and Flink's "
                   "TaskManagers add them while tasks run",
                   query->stacks.by ? query->stacks.by : "stage or operator");
}

const struct query_type application_query = {
    .name = "application",
    .summary = "rank a Spark job's stages or a Flink job's operators",
    .record_type = "Profile",
    .flags = FLAGS(&application_flag_kind, COMMON_FLAGS, &application_flag_by,
                   &application_flag_limit, &flag_resolution, &flag_time_limit),
    .formats = FORMATS({"table", CONTENT_TEXT, .render = render_table},
                       {"json", CONTENT_JSON, .render = render_json}),
    .examples = EXAMPLES("http://127.0.0.1:4747 --where appId=app-20260131090000-0007",
                         "executor-*.jsonl --kind alloc --limit 10"),
    .prepare = calls_prepare,
    .run = application_run,
    .result_size = sizeof(struct matrix),
    .free_result = application_free,
    .explain_empty = explain_empty,
};
