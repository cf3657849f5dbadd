/*
 * The matrix of the application query: one Spark or Flink application's samples, summed by stage
 * and executor or by operator and subtask. It covers each declared kind whose windows add up.
 */
#pragma once

#include "query/application/choice.h"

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
    const char *job;
    const char *query;
    const char *name;
    struct amounts amounts;
    bool skewed;
};

struct matrix_row {
    const char *name;
    const char *job;  /* Of an operator: its job's name, or "". */
    json_t *holds_up; /* The names of the operators whose back pressure it causes, or NULL. */
    const struct stage *stage; /* What the records of a stage say, or NULL. */
    int64_t query;             /* Of a stage, or NOT_KNOWN. */
    struct amounts amounts;
    struct matrix_cell *cells; /* In the order of their names. */
    size_t cell_count;
    const struct matrix_cell *largest;
    double skew; /* Negative where there is nothing to compare the largest cell with. */

    /* Against another run: the same stage or operator in it, or NULL; and how that was told. */
    const struct matrix_row *counterpart;
    unsigned evidence;
    bool is_matched; /* It may be, although a filter has left its counterpart without a row. */
};

struct matrix {
    /* The appId, service and lastMillis of each in the selection. The matrix is of the first. */
    const json_t *applications;
    const char *by;     /* "stage" or "operator". */
    const char *across; /* "executor" or "subtask". */
    size_t kind;        /* In jp_kinds: the one that ranks rows and measures skew. */
    struct matrix_cell *cells;
    size_t cell_count;
    struct matrix_row *rows; /* Heaviest first. */
    size_t row_count;
    size_t rows_shown;                /* Of those, how many the limit allows. */
    struct application_choice choice; /* Holds the names and the stages. */
};

/* Makes the rows of the application that `matrix->choice` has. `by` may be NULL. */
int matrix_fill(struct matrix *matrix, const struct query *query, const char *by);
void matrix_free(struct matrix *matrix);

static inline bool matrix_has_stages(const struct matrix *matrix)
{
    return strcmp(matrix->by, "stage") == 0;
}

static inline const struct stages *matrix_stages(const struct matrix *matrix)
{
    return &matrix->choice.gathering.stages;
}

/* What ranks a row or a cell. The CPU time of Python's workers counts with the JVM's. */
uint64_t matrix_weight(const struct matrix *matrix, const struct amounts *amounts);
