#include "render/application_changes.h"

#include "render/application_words.h"
#include "support/message.h"

#include <inttypes.h>

static uint64_t sum_weights(const struct matrix *matrix)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < matrix->row_count; i++)
        sum = jp_add_capped(sum, matrix_weight(matrix, &matrix->rows[i].amounts));
    return sum;
}

static void print_heading(const struct application_report *report, FILE *out)
{
    const struct matrix *matrix = &report->matrix;
    const struct jp_kind *kind = &jp_kinds[matrix->kind];
    const json_t *base = application_chosen(&report->base.choice);
    print_application(application_chosen(&matrix->choice), out);
    fputs(" against ", out);
    print_application(base, out);
    fprintf(out, ", last seen %s\n", format_time(jp_field_integer(base, "lastMillis")).text);
    const bool counts_python =
        matrix->kind == JP_KIND_CPU && (has_python(matrix) || has_python(&report->base));
    fprintf(out, "%s%s of the %ss: %s, against %s\n\n", kind->name,
            counts_python ? " and python" : "", matrix->by,
            format_value(kind->unit, sum_weights(matrix)).text,
            format_value(kind->unit, sum_weights(&report->base)).text);
}

/* One line of the table. Either row may be NULL. */
struct pair {
    const struct matrix_row *rows[2]; /* The baseline's first. */
    const struct matrix *matrices[2];
};

static struct short_text format_longest(const struct stage *stage)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%s%.30s", stage->is_skewed ? "* " : "",
             format_millis(stage->longest.run_millis).text);
    return text;
}

static struct short_text format_spill(const struct stage *stage)
{
    return format_bytes((double)stage->tasks.sums[SUM_SPILL_BYTES]);
}

/* As "BEFORE -> NOW", or as one figure if they are equal or there is one row. */
static void add_both(struct table *table, const struct pair *pair,
                     struct short_text (*format)(const struct stage *stage))
{
    struct short_text sides[2] = {{"-"}, {"-"}};
    for (size_t i = 0; i < JP_COUNT(sides); i++) {
        if (pair->rows[i] && pair->rows[i]->stage && pair->rows[i]->stage->has_tasks)
            sides[i] = format(pair->rows[i]->stage);
    }
    char both[sizeof(sides) + 4];
    snprintf(both, sizeof(both), "%s -> %s", sides[0].text, sides[1].text);
    const bool has_two =
        pair->rows[0] && pair->rows[1] && strcmp(sides[0].text, sides[1].text) != 0;
    table_add(table, has_two ? both : sides[pair->rows[1] != NULL].text);
}

static void add_pair(struct table *table, const struct pair *pair, bool has_extra)
{
    const struct matrix *matrix = pair->matrices[1];
    const char *unit = jp_kinds[matrix->kind].unit;
    const size_t named = pair->rows[1] ? 1 : 0;
    for (size_t i = 0; matrix_has_stages(matrix) && i < 2; i++)
        table_add(table, pair->rows[1 - i] ? pair->rows[1 - i]->name : NULL);
    uint64_t weights[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        weights[i] = pair->rows[i] ? matrix_weight(matrix, &pair->rows[i]->amounts) : 0;
        table_add(table, pair->rows[i] ? format_value(unit, weights[i]).text : NULL);
    }
    table_add(table, format_difference(unit, weights[0], weights[1]).text);
    if (matrix_has_stages(matrix)) {
        add_both(table, pair, format_longest);
        if (has_extra)
            add_both(table, pair, format_spill);
        add_summary(table, pair->matrices[named], pair->rows[named]);
        return;
    }
    if (has_extra)
        table_add(table, *pair->rows[named]->job ? pair->rows[named]->job : NULL);
    table_add(table, pair->rows[named]->name);
}

static bool has_spill(const struct matrix *matrix)
{
    for (size_t i = 0; i < matrix->row_count; i++) {
        if (matrix->rows[i].stage && matrix->rows[i].stage->tasks.sums[SUM_SPILL_BYTES] > 0)
            return true;
    }
    return false;
}

/* Returns whether it has added the columns for the spill of stages, or for the job of operators. */
static bool add_columns(struct table *table, const struct matrix *matrix, const struct matrix *base)
{
    const bool of_stages = matrix_has_stages(matrix);
    const bool has_extra = of_stages ? has_spill(matrix) || has_spill(base)
                                     : has_several_jobs(matrix) || has_several_jobs(base);
    if (of_stages)
        table_add_columns(table, "ll", "STAGE", "WAS");
    table_add_columns(table, "rrr", "BEFORE", "NOW", "CHANGE");
    if (of_stages)
        table_add_columns(table, "r", "LONGEST");
    if (of_stages && has_extra)
        table_add_columns(table, "r", "SPILL");
    if (!of_stages && has_extra)
        table_add_columns(table, "l", "JOB");
    table_add_columns(table, "l", of_stages ? "WHAT" : "OPERATOR");
    return has_extra;
}

static int print_pairs(const struct application_report *report, FILE *out)
{
    const struct matrix *matrix = &report->matrix;
    const struct matrix *base = &report->base;
    struct table table = {0};
    const bool has_extra = add_columns(&table, matrix, base);
    for (const struct matrix_row *row = matrix->rows; row < matrix->rows + matrix->rows_shown;
         row++)
        add_pair(&table, &(struct pair){{row->counterpart, row}, {base, matrix}}, has_extra);
    for (size_t i = 0, listed = 0; i < base->row_count && listed < base->rows_shown; i++) {
        if (base->rows[i].is_matched)
            continue;
        add_pair(&table, &(struct pair){{&base->rows[i], NULL}, {base, matrix}}, has_extra);
        listed++;
    }
    return table_finish(&table, out);
}

static size_t count_unmatched(const struct matrix *matrix)
{
    size_t count = 0;
    for (size_t i = 0; i < matrix->row_count; i++)
        count += !matrix->rows[i].is_matched;
    return count;
}

static int print_methods(const struct application_report *report, FILE *out)
{
    const char *unit = jp_kinds[report->matrix.kind].unit;
    fprintf(out, "\nThe frames whose own %s grew most in stage ",
            jp_kinds[report->matrix.kind].name);
    print_plain(out, report->risen->name);
    fputs(":\n", out);
    struct table table = {0};
    table_add_columns(&table, "rrrl", "BEFORE", "NOW", "CHANGE", "FRAME");
    for (size_t i = 0; i < report->methods.count; i++) {
        const struct grown_method *method = &report->methods.items[i];
        table_add(&table, format_value(unit, method->base_self).text);
        table_add(&table, format_value(unit, method->self).text);
        table_add(&table, format_difference(unit, method->base_self, method->self).text);
        table_add(&table, method->name);
    }
    return table_finish(&table, out);
}

/* A stage does a fixed amount of work, and an operator runs for as long as it is left to. */
static void print_diff_command(const struct application_report *report, FILE *out)
{
    const struct matrix *matrix = &report->matrix;
    fprintf(out, "\nTo compare the matched %s that rose most, method by method:\n", matrix->by);
    print_command("diff", out);
    fprintf(out, " --scale %s", matrix_has_stages(matrix) ? "none" : "time");
    if (matrix->kind != JP_KIND_CPU)
        fprintf(out, " --kind %s", jp_kinds[matrix->kind].name);
    print_row_selection("", matrix, report->risen, out);
    fputs(" \\\n   ", out);
    print_row_selection("base-", &report->base, report->risen->counterpart, out);
    fputs(" --limit 20\n", out);
}

int print_changes(const struct application_report *report, FILE *out)
{
    print_heading(report, out);
    int status = print_pairs(report, out);
    const size_t own = count_unmatched(&report->matrix);
    const size_t base = count_unmatched(&report->base);
    if (own + base > 0)
        fprintf(out, "\nUnmatched: %zu of this run's %zu %ss, and %zu of the baseline's %zu.\n",
                own, report->matrix.row_count, report->matrix.by, base, report->base.row_count);
    if (status == 0 && report->methods.count > 0)
        status = print_methods(report, out);
    if (report->risen)
        print_diff_command(report, out);
    return status == 0 ? print_missing(report, out) : status;
}
