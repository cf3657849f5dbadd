/* The SQLite store's rollups. schema.c describes their tables. */
#pragma once

#include "database.h"

/* What one source needs to write rollups. */
struct rollup_writes {
    struct database *database;
    struct jp_buffer pending; /* Contents that put() has taken, and that are not yet written. */
};

extern const struct rollup_store sqlite_rollups;

/*
 * In a transaction of the writer: removes the rollups of one slot, and leaves their contents to be
 * removed at that time.
 */
void rollups_remove(struct connection *writer, int64_t level, int64_t start_millis,
                    int64_t due_millis);
