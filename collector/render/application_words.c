#include "render/application_words.h"

#include "support/message.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#define LINE_WIDTH 100
#define SUMMARY_WIDTH 48
/* Of that, what a description leaves to the operators. */
#define OPERATORS_WIDTH 20

const struct activity_name activity_names[ACTIVITIES] = {
    [ON_CPU] = {"onCpu", "ON-CPU"},
    [BACK_PRESSURED] = {"backPressured", "BACK-PRESSURED"},
    [IDLE] = {"idle", "IDLE"},
    [OTHER_WAIT] = {"other", "OTHER"},
};

double task_time(const struct amounts *amounts)
{
    double total = 0;
    for (size_t i = 0; i < ACTIVITIES; i++)
        total += (double)amounts->activities[i];
    return total;
}

struct short_text format_kind(const struct amounts *amounts, size_t kind)
{
    return format_value(jp_kinds[kind].unit, amounts->kinds[kind]);
}

struct short_text format_millis(int64_t millis)
{
    struct short_text text = {"-"};
    if (millis >= 1000)
        return format_nanos((double)millis * 1e6);
    if (millis != NOT_KNOWN)
        snprintf(text.text, sizeof(text.text), "%" PRId64 " ms", millis);
    return text;
}

void add_column(struct table *table, const char *alignment, const char *name)
{
    struct short_text heading = {0};
    for (size_t i = 0; name[i] && i + 1 < sizeof(heading.text); i++)
        heading.text[i] = (char)toupper(name[i]);
    table_add_columns(table, alignment, heading.text);
}

/* Appends up to `width` characters, the last three as dots if there are more. Returns how many. */
static size_t put_cut(struct jp_buffer *out, const char *text, size_t width)
{
    size_t count = 0;
    size_t kept = 0;
    for (size_t i = 0; text[i] && count <= width; i++) {
        if ((text[i] & 0xc0) != 0x80 && ++count == width - 2)
            kept = i;
    }
    jp_buffer_append(out, text, count > width ? kept : strlen(text));
    jp_buffer_puts(out, count > width ? "..." : "");
    return JP_MIN(count, width);
}

/* Lower for an operator that tells more of what a stage does. */
static int rank_operator(const char *name)
{
    static const char *const telling[] = {"Python",    "Pandas", "Arrow", "Join",
                                          "Cartesian", "Window", "Write", "Generate",
                                          "Aggregate", "Scan",   "Range", "Sort"};
    int rank = 0;
    while (rank < (int)JP_COUNT(telling) && !strstr(name, telling[rank]))
        rank++;
    return rank < (int)JP_COUNT(telling) ? rank : -1;
}

/* The two that tell most, in the order of the data's flow. */
static void put_chief_operators(struct jp_buffer *out, const struct stages *stages,
                                const struct stage *stage)
{
    const char *chief[2] = {0};
    for (size_t i = 0; i < JP_COUNT(chief); i++) {
        for (const char *name = NULL; (name = stage_next_operator(stages, stage, name));) {
            const int rank = rank_operator(name);
            if (rank >= 0 && (i == 0 || (chief[0] && strcmp(name, chief[0]) != 0)) &&
                (!chief[i] || rank < rank_operator(chief[i])))
                chief[i] = name;
        }
    }
    const bool is_swapped = chief[1] && chief[1] < chief[0];
    for (size_t i = 0; i < JP_COUNT(chief) && chief[i]; i++)
        list_append(out, chief[i ^ is_swapped]);
}

/* PySpark's call sites have the script's folder, which would leave no room for its name. */
static void put_name(struct jp_buffer *out, const struct stages *stages, const struct stage *stage)
{
    const char *name =
        stages_text(stages, stage->description ? stage->description : stage->call_site);
    const char *folder = stage->description ? NULL : strstr(name, " at /");
    if (folder)
        jp_buffer_append(out, name, (size_t)(folder - name) + strlen(" at "));
    jp_buffer_puts(out, folder ? strrchr(folder, '/') + 1 : name);
}

void add_summary(struct table *table, const struct matrix *matrix, const struct matrix_row *row)
{
    const struct stages *stages = matrix_stages(matrix);
    const struct stage *stage = row->stage;
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    JP_AUTO_BUFFER struct jp_buffer operators = {0};
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (stage) {
        put_name(&name, stages, stage);
        put_chief_operators(&operators, stages, stage);
        const size_t room = operators.size > 0 ? JP_MIN(operators.size, OPERATORS_WIDTH) + 2 : 0;
        const size_t used = put_cut(&text, name.size > 0 ? name.data : "", SUMMARY_WIDTH - room);
        jp_buffer_puts(&text, used > 0 && room > 0 ? ": " : "");
        if (operators.size > 0)
            put_cut(&text, operators.data, SUMMARY_WIDTH - used - 2);
    }
    table->cells.failed |= text.failed || name.failed || operators.failed;
    table_add(table, text.size > 0 ? text.data : NULL);
}

bool has_several_jobs(const struct matrix *matrix)
{
    for (size_t i = 1; i < matrix->row_count; i++) {
        if (strcmp(matrix->rows[i].job, matrix->rows[0].job) != 0)
            return true;
    }
    return false;
}

bool has_python(const struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->row_count; i++) {
        if (matrix->rows[i].amounts.kinds[JP_KIND_PYTHON] > 0)
            return true;
    }
    return false;
}

void print_application(const json_t *application, FILE *out)
{
    const char *key = *jp_field_text(application, "appId") ? "appId" : "service";
    fprintf(out, "%s=", key);
    print_plain(out, jp_field_text(application, key));
}

int print_paragraph(const struct jp_buffer *text, FILE *out)
{
    JP_AUTO_BUFFER struct jp_buffer plain = {0};
    put_plain(&plain, text->data ? text->data : "", "");
    if (text->failed || plain.failed)
        return -ENOMEM;
    size_t column = 0;
    char *rest = plain.data;
    for (const char *word; (word = strsep(&rest, " "));) {
        if (!*word)
            continue;
        const bool breaks = column > 0 && column + 1 + strlen(word) > LINE_WIDTH;
        if (column > 0)
            fputc(breaks ? '\n' : ' ', out);
        column = (breaks || column == 0 ? 0 : column + 1) + strlen(word);
        fputs(word, out);
    }
    fputc('\n', out);
    return 0;
}

int print_missing(const struct application_report *report, FILE *out)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < json_array_size(report->missing); i++) {
        JP_AUTO_BUFFER struct jp_buffer text = {0};
        jp_buffer_puts(&text, json_string_value(json_array_get(report->missing, i)));
        fputs(i == 0 ? "\n" : "", out);
        status = print_paragraph(&text, out);
    }
    return status;
}

void print_command(const char *name, FILE *out)
{
    fprintf(out, COMMAND_START "%s " COMMAND_SOURCE, name);
}

void print_filter(const char *prefix, const struct filter *filter, FILE *out)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_buffer_printf(&text, "%s%s=%s", filter->key, filter->excludes ? "!" : "", filter->value);
    fprintf(out, " --%swhere ", prefix);
    print_shell_word(out, text.failed ? "" : text.data);
}

void print_selection(const char *prefix, const struct selection *selection, FILE *out)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (!selection->filters[i].is_implied)
            print_filter(prefix, &selection->filters[i], out);
    }
    if (selection->from_millis != INT64_MIN)
        fprintf(out, " --%sfrom %s", prefix, format_time_millis(selection->from_millis).text);
    if (selection->to_millis != INT64_MAX)
        fprintf(out, " --%sto %s", prefix, format_time_millis(selection->to_millis).text);
}

void print_row_selection(const char *prefix, const struct matrix *matrix,
                         const struct matrix_row *row, FILE *out)
{
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct selection selection = selection_without(&matrix->choice.selection, matrix->by, filters);
    if (*row->job) {
        selection = selection_without(&selection, "job", filters);
        filters[selection.filter_count++] = (struct filter){.key = "job", .value = row->job};
    }
    filters[selection.filter_count++] = (struct filter){.key = matrix->by, .value = row->name};
    print_selection(prefix, &selection, out);
}
