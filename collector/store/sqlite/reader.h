/* The SQLite store as a source for queries. */
#pragma once

#include "database.h"

#include <stdatomic.h>

/* Opens its own connection, and leaves `rollups` unset. Scans fail once `*cancelled` is set. */
int reader_open(struct database *database, const atomic_bool *cancelled, struct source **out,
                struct jp_error *error);
void reader_close(struct source *source);

/* What one source needs to write rollups. */
struct rollup_writes {
    struct database *database;
    struct jp_buffer pending; /* Contents that put() has taken, and that are not yet written. */
};

/* The rest is for rollups.c. The store's own failures stick to the connection. */
struct connection *reader_connection(struct source *source);
struct rollup_writes *reader_writes(struct source *source);
bool reader_may_continue(struct source *source);
void reader_select(struct source *source, const struct selection *selection);
/* Parses and completes stored fields. NULL if they do not pass the selection. */
json_t *reader_judge(struct source *source, const unsigned char *identity);
int reader_list_raw(struct source *source, const int64_t *minutes, size_t count,
                    raw_entry_visitor visit, void *context, struct jp_error *error);
int reader_read_raw(struct source *source, const struct raw_entry *entries, size_t count,
                    raw_visitor visit, void *context, struct jp_error *error);
