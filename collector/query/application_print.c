/* The application command's formats. */
#include "query/application.h"
#include "query/print.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A wider matrix does not fit a terminal; the ranking still names each row's largest cell. */
#define MAX_COLUMNS 16
#define MAX_OTHERS_NAMED 5

static size_t rows_shown(const struct query *query, const struct matrix *matrix)
{
    const size_t limit = query->frames.limit;
    return limit > 0 ? JP_MIN(limit, matrix->row_count) : matrix->row_count;
}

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

static void print_amounts(const struct matrix *matrix, const char *name,
                          const struct amounts *amounts, FILE *out)
{
    static const char *const activities[] = {"onCpu", "backPressured", "idle", "other"};
    fputs("{\"name\":", out);
    print_json_string(out, name);
    for (size_t i = 0; i < APPLICATION_KINDS; i++)
        fprintf(out, ",\"%s\":%" PRIu64, profile_kinds[i].name, amounts->kinds[i]);
    if (!has_shares(matrix))
        return;
    const double total = task_time(amounts);
    fputs(",\"shares\":", out);
    for (size_t i = 0; total > 0 && i < ACTIVITIES; i++)
        fprintf(out, "%c\"%s\":%.15g", i == 0 ? '{' : ',', activities[i],
                (double)amounts->activities[i] / total);
    fputs(total > 0 ? "}" : "null", out);
}

static void print_row(const struct matrix *matrix, const struct matrix_row *row, FILE *out)
{
    print_amounts(matrix, row->name, &row->amounts, out);
    if (row->largest)
        fprintf(out, ",\"skew\":%.15g", row->skew);
    else
        fputs(",\"skew\":null", out);
    fputs(",\"cells\":[", out);
    for (size_t i = 0; i < row->cell_count; i++) {
        fputs(i > 0 ? "," : "", out);
        print_amounts(matrix, row->cells[i].name, &row->cells[i].amounts, out);
        fprintf(out, ",\"skewed\":%s}", row->cells[i].skewed ? "true" : "false");
    }
    fputs("]}", out);
}

static int print_as_json(const struct query *query, const struct matrix *matrix,
                         json_t *applications, FILE *out)
{
    fprintf(out, "{\"by\":\"%s\",\"across\":\"%s\",\"kind\":\"%s\",\"applications\":", matrix->by,
            matrix->across, profile_kinds[matrix->kind].name);
    const int result = print_json(out, applications);
    fprintf(out, ",\"count\":%zu,\"rows\":[", matrix->row_count);
    for (size_t i = 0; i < rows_shown(query, matrix) && !ferror(out); i++) {
        fputs(i > 0 ? ",\n" : "", out);
        print_row(matrix, &matrix->rows[i], out);
    }
    fputs("]}\n", out);
    return result;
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
    return format_value(profile_kinds[kind].unit, amounts->kinds[kind]);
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

static int print_ranking(const struct matrix *matrix, size_t row_count, FILE *out)
{
    static const char *const headings[] = {"CPU",    "WALL",           "LOCK", "ALLOC",
                                           "ON-CPU", "BACK-PRESSURED", "IDLE", "OTHER"};
    const size_t share_count = has_shares(matrix) ? ACTIVITIES : 0;
    struct table table = {.alignment = share_count ? "lrrrrrrrrl" : "lrrrrl"};
    table.column_count = strlen(table.alignment);
    table_add(&table, share_count ? "OPERATOR" : "STAGE");
    for (size_t i = 0; i < APPLICATION_KINDS + share_count; i++)
        table_add(&table, headings[i]);
    table_add(&table, "SKEW");
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + row_count; row++) {
        const uint64_t total = (uint64_t)JP_MIN(task_time(&row->amounts), (double)INT64_MAX);
        table_add(&table, row->name);
        for (size_t i = 0; i < APPLICATION_KINDS; i++)
            table_add(&table, format_kind(&row->amounts, i).text);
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

static int print_matrix(const struct matrix *matrix, size_t row_count, FILE *out)
{
    const char *names[MAX_COLUMNS + 1];
    const size_t count = find_columns(matrix, names);
    if (count > MAX_COLUMNS) {
        fprintf(out, "\nThere are over %d %ss: --format json and the page show each.\n",
                MAX_COLUMNS, matrix->across);
        return 0;
    }
    fprintf(out, "\n%s by %s (* is skewed):\n", profile_kinds[matrix->kind].name, matrix->across);
    char alignment[MAX_COLUMNS + 1] = "l";
    memset(alignment + 1, 'r', MAX_COLUMNS);
    struct table table = {.column_count = count + 1, .alignment = alignment};
    table_add(&table, has_shares(matrix) ? "OPERATOR" : "STAGE");
    for (size_t i = 0; i < count; i++)
        table_add(&table, *names[i] ? names[i] : NULL);
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + row_count; row++) {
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

int application_print(const struct query *query, const struct matrix *matrix, json_t *applications,
                      FILE *out)
{
    if (query->format->id == FORMAT_JSON)
        return print_as_json(query, matrix, applications, out);
    if (matrix->row_count == 0)
        return 0;
    print_heading(applications, out);
    const int result = print_ranking(matrix, rows_shown(query, matrix), out);
    return result == 0 ? print_matrix(matrix, rows_shown(query, matrix), out) : result;
}
