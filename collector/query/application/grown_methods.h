/* The methods whose own time in a stage has grown most since another run. */
#pragma once

#include "query/application.h"

#define MAX_GROWN_METHODS 5

struct grown_method {
    const char *name;
    uint64_t self;
    uint64_t base_self;
};

/* Starts as zeros. */
struct grown_methods {
    struct grown_method items[MAX_GROWN_METHODS]; /* The largest rise first. */
    size_t count;
    struct jp_intern names;
};

/* `row` is of `matrix`, and has a counterpart in `base`. */
int grown_methods_find(struct source *source, const struct matrix *matrix,
                       const struct matrix *base, const struct matrix_row *row,
                       struct grown_methods *out, struct jp_error *error);
void grown_methods_free(struct grown_methods *methods);
