/* Builds and runs a SELECT over a selection. Users' text travels only in parameters. */
#pragma once

#include "select/source.h"
#include "wire.h"

/*
 * Around a condition: those of its profiles that have no outline. Copies of a record can differ in
 * that, so the one that counts is asked, in a subquery that reads no bodies.
 */
#define WITHOUT_OUTLINE_BEGIN \
    "(process, seq) IN (SELECT process, seq FROM records FINAL PREWHERE type = 'Profile' AND "
#define WITHOUT_OUTLINE_END " WHERE empty(outline))"

struct clickhouse_reader {
    struct source source;
    struct clickhouse *client;
    const atomic_bool *cancelled;
    int64_t oldest_millis; /* Older records are past the retention, though not yet dropped. */
};

/* Starts as zeros, with the first two set. */
struct select {
    const struct clickhouse_reader *reader;
    const struct selection *selection;
    struct jp_buffer sql;
    struct jp_buffer texts; /* Each parameter's name and value, with their NULs. */
    size_t text_count;
};

#define AUTO_SELECT __attribute__((cleanup(select_free)))
void select_free(struct select *select);

void select_put(struct select *select, const char *sql);
void select_put_text(struct select *select, const char *text);

/* Starts a statement on `records`. Defines `first_known`: what completes a pending row, or ''. */
void select_put_with(struct select *select);
/* A filter key's value. Keys that label samples read the map `label_set`. */
void select_put_value(struct select *select, const char *key);
/* The condition for the selection's rows in `records`. */
void select_put_records(struct select *select);
/* Adds " AND ..." for each filter on samples, or each on processes. */
void select_put_filters(struct select *select, bool per_sample);

/* Adds the format, and runs it within the query's limits. */
int select_run(struct select *select, wire_visitor visit, void *context, struct jp_error *error);
