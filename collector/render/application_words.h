/* The words, figures and commands that the application query's formats share. */
#pragma once

#include "query/application/report.h"
#include "render/table.h"
#include "support/units.h"

struct activity_name {
    const char *field;
    const char *heading;
};
extern const struct activity_name activity_names[ACTIVITIES];

/* The wall time of an operator's task threads, of which the activities are shares. */
double task_time(const struct amounts *amounts);

struct short_text format_kind(const struct amounts *amounts, size_t kind);
/* "-" for NOT_KNOWN. */
struct short_text format_millis(int64_t millis);

/* The heading is `name` in capitals. */
void add_column(struct table *table, const char *alignment, const char *name);
/* A stage's description or else its call site, and its chief operators, cut to fit a terminal. */
void add_summary(struct table *table, const struct matrix *matrix, const struct matrix_row *row);
/* Whether the rows are operators of more than one job. */
bool has_several_jobs(const struct matrix *matrix);
bool has_python(const struct matrix *matrix);

/* As the filter that selects it. */
void print_application(const json_t *application, FILE *out);
/* Breaks the text into lines that fit a terminal, and ends the last. Returns 0 or -ENOMEM. */
int print_paragraph(const struct jp_buffer *text, FILE *out);
int print_missing(const struct application_report *report, FILE *out);

/* Suggested commands are printed in pieces. `prefix` is "" or "base-". */
void print_command(const char *name, FILE *out);
void print_filter(const char *prefix, const struct filter *filter, FILE *out);
void print_selection(const char *prefix, const struct selection *selection, FILE *out);
/* The matrix's selection, narrowed to the row. */
void print_row_selection(const char *prefix, const struct matrix *matrix,
                         const struct matrix_row *row, FILE *out);
