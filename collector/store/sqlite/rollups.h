/* The SQLite store's rollups. schema.c describes their tables. */
#pragma once

#include "connection.h"
#include "select/rollup_store.h"

extern const struct rollup_store sqlite_rollups;

/*
 * In a transaction of the writer: removes the rollups of one slot, and leaves their contents to be
 * removed at that time or before.
 */
void rollups_remove(struct connection *writer, int64_t level, int64_t start_millis,
                    int64_t due_millis);
