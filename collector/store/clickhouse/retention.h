/* Removes whole days. Any number of collectors may do so at once. */
#pragma once

#include "client.h"

struct retention_step {
    uint64_t removed_records;
    uint64_t disk_bytes; /* Of the database, before the step. */
};

/* Drops the oldest partition that ends before that time. Returns 1 if there was one, or else 0. */
int retention_take_step(struct clickhouse *client, int64_t oldest_millis,
                        struct retention_step *out, struct jp_error *error);
