/* The files of the SQLite store, and the one connection that writes to them. */
#pragma once

#include "connection.h"
#include "store/reserve.h"
#include "store/store.h"

#include <pthread.h>

struct database {
    struct store_limits limits; /* Without the reserve's part of the size. */
    char path[PATH_MAX];

    pthread_mutex_t write_lock; /* Covers the rest. */
    struct connection writer;
    struct reserve reserve;
    int64_t next_wait_nanos; /* Until then, emptying the log waits for no reader. */
};

/* Creates the folder, and upgrades an older store. Call database_close() even after a failure. */
int database_open(struct database *self, const char *folder, const struct store_limits *limits,
                  struct jp_error *error);
void database_close(struct database *self);

/*
 * Takes the write lock for a write that makes the store grow, and returns the writer. That has
 * failed already if the disk has no room for the reserve.
 */
struct connection *database_lock_to_grow(struct database *self);
/* Returns the writer's failure, if any, after it has given back the space that the write took. */
int database_unlock(struct database *self, struct jp_error *error);

/*
 * Under the write lock: applies and empties the write-ahead log, unless a reader is in the way.
 * Only then does a shrunken database leave the disk. A failure sticks to the writer.
 */
void database_empty_log(struct database *self);
/* The same, but it first clears the writer's failure, and ignores its own. */
void database_recover(struct database *self);
/* Whether the log is over its part of the size limit, or has kept the files over theirs. */
bool database_log_is_long(const struct database *self);

/* Of the files, without the reserve. */
int64_t database_disk_bytes(const struct database *self);
/* What the size limit leaves to the database without its log. INT64_MAX if there is no limit. */
int64_t database_max_bytes(const struct database *self);
/* Retention removes what is older. */
int64_t database_oldest_millis(const struct database *self);
