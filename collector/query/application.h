/* One Spark or Flink application's samples, summed by stage and executor or operator and subtask.
 */
#pragma once

#include "jvmpulse/call_tree.h"
#include "query/request.h"

/* The first entries of profile_kinds: cpu, wall, lock and alloc. */
#define APPLICATION_KINDS 4

/* What a Flink task's own thread was doing. */
enum activity {
    ON_CPU,
    BACK_PRESSURED,
    IDLE,
    OTHER_WAIT,
    ACTIVITIES
};

struct amounts {
    uint64_t kinds[APPLICATION_KINDS];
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
    struct amounts amounts;
    struct matrix_cell *cells; /* In the order of their names. */
    size_t cell_count;
    const struct matrix_cell *largest;
    double skew; /* Negative where there is nothing to compare the largest cell with. */
};

struct matrix {
    const char *by;     /* "stage" or "operator". */
    const char *across; /* "executor" or "subtask". */
    size_t kind;        /* The index of the kind that ranks rows and measures skew. */
    struct matrix_cell *cells;
    size_t cell_count;
    struct matrix_row *rows; /* Heaviest first. */
    size_t row_count;
};

/* Merges the cells that have the same names, then makes and ranks the rows. 0 or -ENOMEM. */
int matrix_finish(struct matrix *matrix);

/* `applications` lists those in the selection; the matrix is of the first. 0 or -ENOMEM. */
int application_print(const struct query *query, const struct matrix *matrix, json_t *applications,
                      FILE *out);
