/* The application query: an application's matrix, and that of an earlier run to set it against. */
#pragma once

#include "query/application.h"
#include "query/application/grown_methods.h"
#include "query/application/held_records.h"

/* The views of its formats. */
enum report_view {
    REPORT_ROWS,
    REPORT_WITH_METHODS,
};

struct application_report {
    struct matrix matrix;            /* Against a baseline, the row that rose most comes first. */
    json_t *missing;                 /* Sentences on what is not known, and why. */
    bool has_fault;                  /* One of them is of something that an agent has turned off. */
    struct held_records flink_tasks; /* Those of a source that reads once. */

    bool wants_base;
    struct matrix base;             /* It has no rows if there is no such application. */
    const struct matrix_row *risen; /* Of the matched rows, the one that rose most; or NULL. */
    struct grown_methods methods;   /* Of that, if it is a stage and the view has them. */
};

/* These take a struct application_report. */
int application_run(struct query *query, struct source *source, void *result,
                    struct jp_error *error);
void application_free(void *result);

static inline bool report_has_base(const struct application_report *report)
{
    return application_chosen(&report->base.choice) != NULL;
}

/* From its counterpart's weight, or from nothing. */
int64_t report_rise(const struct matrix *matrix, const struct matrix_row *row);
