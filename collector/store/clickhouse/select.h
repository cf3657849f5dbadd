/* Builds and runs a SELECT over a selection. Users' text travels only in parameters. */
#pragma once

#include "select/source.h"
#include "wire.h"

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

/* Adds a number to a list, which select_put_list() writes as an Array(UInt64). */
void list_number(struct jp_buffer *list, uint64_t number);
void select_put_list(struct select *select, const struct jp_buffer *list);

/*
 * The condition for the rows of `records` that the table's keys can find: those of the selection's
 * time range, type and kind, and of the processes that it names. It applies no other filter.
 */
void select_put_range(struct select *select);

/* Adds the format, and runs it within the query's limits. */
int select_run(struct select *select, wire_visitor visit, void *context, struct jp_error *error);
