/*
 * Puts the edits of all collectors in one order, without transactions or locks. Each commit is one
 * INSERT whose deduplication token is the next version's number, so the engine keeps only the first
 * that claims a version. A receipt among its rows says whose it is and which processes it touched.
 * Edits that wait while this collector commits share the next INSERT.
 */
#pragma once

#include "client.h"

#include <pthread.h>

struct control_change {
    int64_t base;      /* The version that the editor saw. */
    json_t *rows;      /* Of the table, without their version. */
    json_t *processes; /* Its keys are those that the rows belong to. */

    /* The log's own. */
    struct control_change *next;
    struct jp_error *error;
    int result;
    bool done;
};

/* For every SELECT on the table, since a cached answer would hide another collector's edit. */
extern const struct clickhouse_value control_log_read_settings[];

/* Starts as {0}. */
struct control_log {
    pthread_mutex_t commit_lock;
    struct control_change *_Atomic waiting;
};

/*
 * Keeps all of the change or none. -EAGAIN means none, because one of its processes was edited
 * after `base`. After -EIO it may have been kept, but never twice.
 */
int control_log_commit(struct control_log *log, struct clickhouse *client,
                       struct control_change *change, struct jp_error *error);
