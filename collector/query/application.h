/*
 * The application query: one Spark or Flink application's samples, summed by stage and executor or
 * by operator and subtask. It covers each declared kind whose windows add up.
 */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "jvmpulse/model/kind.h"
#include "query/query.h"

/* What a Flink task's own thread was doing. */
enum activity {
    ON_CPU,
    BACK_PRESSURED,
    IDLE,
    OTHER_WAIT,
    ACTIVITIES
};

struct amounts {
    uint64_t kinds[JP_KIND_COUNT];   /* Those of levels stay 0. */
    uint64_t activities[ACTIVITIES]; /* In nanoseconds of wall time. */
};

struct matrix_cell {
    const char *row;
    const char *name;
    struct amounts amounts;
    bool skewed;
};

struct matrix_row {
    const char *name;
    const char *job;  /* Of an operator: its job's name, or "". */
    json_t *holds_up; /* The names of the operators whose back pressure it causes, or NULL. */
    struct amounts amounts;
    struct matrix_cell *cells; /* In the order of their names. */
    size_t cell_count;
    const struct matrix_cell *largest;
    double skew; /* Negative where there is nothing to compare the largest cell with. */
};

struct matrix {
    /* The appId, service and lastMillis of each in the selection. The matrix is of the first. */
    json_t *applications;
    const char *by;     /* "stage" or "operator". */
    const char *across; /* "executor" or "subtask". */
    size_t kind;        /* In jp_kinds: the one that ranks rows and measures skew. */
    struct matrix_cell *cells;
    size_t cell_count;
    struct matrix_row *rows; /* Heaviest first. */
    size_t row_count;
    size_t rows_shown;        /* Of those, how many the limit allows. */
    struct jp_call_tree sums; /* Holds the names. */
};

/* These take a struct matrix. */
int application_run(struct query *query, struct source *source, void *result,
                    struct jp_error *error);
void application_free(void *result);
