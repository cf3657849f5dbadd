/* Builds and runs a SELECT over a selection. */
#pragma once

#include "jvmpulse/clock.h"
#include "store/store.h"
#include "wire.h"

/* A partition holds a day. */
#define PARTITION_MILLIS INT64_C(86400000)

struct last_survey {
    int64_t seconds;     /* When it was taken, by the server's clock. */
    int64_t from_millis; /* The range in which it met all minutes, which may be empty. */
    int64_t to_millis;
    /* Bounds of oldest_millis less start_millis, over the rows of `minutes`. */
    int64_t least_lag;
    int64_t most_lag;
};

struct clickhouse_reader {
    struct source source;
    struct clickhouse *client;
    struct store *store;
    /* Comes before each statement. It creates the tables if the server has lost them. */
    int (*prepare)(struct store *store, struct jp_error *error);
    void (*note_unreachable)(struct store *store);
    int64_t retain_millis;
    int64_t oldest_millis;     /* Older records are past the retention, though not yet dropped. */
    struct unpacker *unpacker; /* NULL until it is needed. */
    struct last_survey last_survey;

    /* For the compactor. */
    const struct upkeep *upkeep;
    struct jp_buffer unsent_contents;
};

static inline int64_t oldest_retained_millis(int64_t retain_millis)
{
    return retain_millis > 0 ? jp_epoch_millis() - retain_millis : 0;
}

/* Starts as zeros, with the first two set. */
struct select {
    const struct clickhouse_reader *reader;
    const struct selection *selection;
    struct jp_buffer sql;
};

#define AUTO_SELECT __attribute__((cleanup(select_free)))
void select_free(struct select *select);

void select_put(struct select *select, const char *sql);
/* A string literal that is safe for any text: all but letters, digits and '-' is escaped. */
void select_put_text(struct select *select, const char *text);

/* "FROM records PREWHERE", and the condition that they are retained and start in [from, to). */
void select_put_records(struct select *select, int64_t from_millis, int64_t to_millis);

enum filtered_table {
    OF_RECORDS,
    OF_ROLLUPS
};

/*
 * Adds conditions, each with its AND, for the selection's type, kind and filters on processes. They
 * only spare the reading of rows: select/selection.h judges each row that they let through. Of
 * `records` they let no other row through, unless it is pending or the filter is on `agent`.
 */
void select_put_filters(struct select *select, enum filtered_table table);

/* Adds the format, and runs it within the query's limits. */
int select_run(struct select *select, wire_visitor visit, void *context, struct jp_error *error);
