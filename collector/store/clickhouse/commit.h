/*
 * Writes several batches with one insert for each table. `records` comes last, so whatever a
 * record needs is there before it is, and a retry after any failure completes the rest.
 */
#pragma once

#include "rows.h"

struct waiting_batch {
    struct waiting_batch *next;
    struct batch_rows rows;
    struct store_outcome *outcome;
    struct jp_error *error;
    int result;
    bool done;
};

/* One collector's commits, which take turns. */
struct committer {
    struct clickhouse *client;
    struct dictionary_cache *cache;
    uint64_t writer;  /* Random. */
    uint64_t arrival; /* Of its last record: epoch nanoseconds, made to rise. */
};

/* Sets each batch's outcome. */
int commit_batches(struct committer *committer, struct waiting_batch *first,
                   struct jp_error *error);
