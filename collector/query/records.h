/* The records query. Its result is a cursor, so that exporting a store takes no memory. */
#pragma once

#include "query/query.h"

struct records {
    struct query *query;
    struct source *source;
    /* Of a result that merges records, as --by does: by a key that sorts in their order. */
    json_t *rows;
    /* For --limit. */
    int (*compare)(const void *, const void *, void *rows); /* In place of that order. */
    int64_t step_millis;                                    /* Unless 0, each step has one pause. */
    size_t most_rows;                                       /* The limits are charged for these. */
};

int records_prepare(struct query *query, struct jp_error *error);
/* Fills a struct records. Unless it merges records, it reads nothing yet. */
int records_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void records_free(void *result);
/* Reads the source, visits each selected record, and sets query->found. */
int records_visit(const struct records *records, record_visitor visit, void *context,
                  struct jp_error *error);
