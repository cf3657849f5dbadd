/* Keeping the SQLite store within its limits. */
#pragma once

#include "connection.h"

struct trim_step {
    uint64_t removed_for_age;
    uint64_t removed_for_size;
    bool unfinished;
};

/*
 * For one short transaction, removes up to `max_records` of the oldest records while they were made
 * before `oldest_millis` or the database is over `max_bytes`, and shrinks the database by as much.
 */
struct trim_step trim_records(struct connection *connection, int64_t oldest_millis,
                              int64_t max_bytes, uint64_t max_records);

/* Applies and empties the write-ahead log. Only then does a shrunken database leave the disk. */
void trim_log(struct connection *connection);
