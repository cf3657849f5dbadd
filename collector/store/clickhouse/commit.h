/*
 * Group commit. Every insert makes a part that ClickHouse must merge, so the batches that arrive
 * during one commit wait and share the next. One of their own threads writes it, with one
 * insert for each table. Whatever a record needs is there before it is, `minutes` announces it
 * afterwards, and a retry after any failure completes the rest.
 */
#pragma once

#include "rows.h"

#include <pthread.h>

/* One collector's commits, of which one runs at a time. */
struct committer {
    struct clickhouse *client;
    struct dictionary_writer dictionary;
    uint64_t writer;  /* Random. */
    uint64_t arrival; /* Of its last record: epoch nanoseconds, made to rise. */
};

struct commit_queue {
    struct committer committer;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct waiting_batch *first;
    struct waiting_batch **end;
    size_t waiting_bytes;
    bool committing;
    int64_t next_commit_nanos;
};

/* Returns 0 or -ENOMEM; either way the queue is to be freed. */
int commit_queue_init(struct commit_queue *queue, struct clickhouse *client);
void commit_queue_free(struct commit_queue *queue);

/* As store_append(), but -ESTALE stands for -EIO where another's failure has spoilt the batch. */
int commit_queue_append(struct commit_queue *queue, struct store_batch *batch,
                        int64_t oldest_millis, struct store_outcome *outcome,
                        struct jp_error *error);
