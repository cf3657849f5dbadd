/*
 * Where records are kept. Any thread may call these functions at any time between open and close.
 * Those that can fail return 0, or a negative errno with the cause in `error`.
 */
#pragma once

#include "select/source.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

struct compactor;
struct store;

/* 0 means no limit. */
struct store_limits {
    int64_t retain_millis;
    int64_t max_bytes;
};

/* A valid record, and the line that it was parsed from, which is what gets stored. */
struct store_record {
    struct jp_record parsed;
    const char *line;
    size_t size;
};

/* Yields one record at a time, so that a large batch is never in memory in its parsed form. */
struct store_batch {
    /* Returns 1 with a record that lasts until the next call, 0 at the end, or a failure. */
    int (*next)(struct store_batch *batch, const struct store_record **out, struct jp_error *error);
    /* Optional. A store calls it once it has read the batch, if all that remains is to wait. */
    void (*copied)(void *context);
    void *context;
};

struct store_outcome {
    size_t stored;
    size_t duplicates;
    size_t expired; /* Older than the retention allows, and not kept. */
};

struct store_usage {
    uint64_t disk_bytes;
    uint64_t removed_for_age; /* Records, since the store was opened. */
    uint64_t removed_for_size;
    bool is_unreachable; /* Its server did not answer just now, so a read could wait for long. */
};

#define STORE_KEPT_RUNS 100
#define STORE_KEPT_FAILED_PROBES 500
/* After this long, a run that is still open belongs to a process that will not come back. */
#define STORE_ABANDONED_RUN_MILLIS (INT64_C(24) * 3600 * 1000)

/*
 * A control is what is asked of one process: a JSON object that `processUuid`, `type` ("run" or
 * "probe") and `name` identify. The store also reads `createdMillis`, and `open`, which is true
 * while the process has yet to act on it or report.
 *
 * A control of the type below belongs to no process: its `processUuid` is empty, and it is never
 * `open`. The store keeps it until it is removed.
 */
#define CONTROL_SERVICE_PROBE "service_probe"

struct control_set {
    /* Oldest first. Change or append to them; to delete one, set its `removed` to true. */
    json_t *controls;
    /* Lends a process's summary (see process_summary_add()). NULL if there is none. */
    const json_t *(*summary)(struct control_set *set, const char *process_uuid);
    /* May be NULL. Announces a list of UUIDs whose summaries will be asked for. */
    void (*expect)(struct control_set *set, const json_t *uuids);
};

struct control_editor {
    /* A failure undoes the edit and is passed on. */
    int (*edit)(struct control_editor *editor, struct control_set *set, struct jp_error *error);
};

/* The embedded engine. Creates the folder, and brings an older store up to date. */
int store_open_sqlite(const char *folder, const struct store_limits *limits, struct store **out,
                      struct jp_error *error);
/* Opens even while the server is down, and then fails each call. -EINVAL means a wrong URL. */
int store_open_clickhouse(const char *url, const char *ca_file, int64_t retain_millis,
                          struct store **out, struct jp_error *error);
/* Has a thread build rollups until the store is closed. Call it before any append or trim. */
int store_start_compacting(struct store *store, struct jp_error *error);
void store_close(struct store *store);

/*
 * Stores the whole batch durably, or none of it. A record whose process and seq are already
 * stored changes nothing. A failure of the batch is passed on; the store's own are -EIO or -ENOMEM.
 */
int store_append(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                 struct jp_error *error);

/* The stored records, for queries on one thread. Reading holds up no writer. */
int store_open_source(struct store *store, struct source **out, struct jp_error *error);
void store_close_source(struct store *store, struct source *source);

/* Makes every scan, running or yet to come, fail soon with -ECANCELED. */
void store_cancel_reads(struct store *store);

/*
 * Takes a short step towards the limits, oldest records first. Returns 1 if more is left to do,
 * and 0 once the store is within them and the space is back with the file system.
 */
int store_trim(struct store *store, struct jp_error *error);
/* Between two such steps, so that waiting batches have their turn. */
#define STORE_TRIM_PAUSE_NANOS 10000000

/*
 * Calls the editor on all controls, or else on the open ones of one process and the probes of all
 * services, and keeps its changes durably. If another collector edits the same processes meanwhile,
 * the editor is called again, and only its last call counts. Adding a control forgets the closed
 * ones past the limits above.
 */
int store_edit_controls(struct store *store, const char *process_uuid,
                        struct control_editor *editor, struct jp_error *error);

/* Fails while the store cannot take batches. */
int store_health(struct store *store, struct jp_error *error);
void store_usage(struct store *store, struct store_usage *out);

/* What a storage engine implements. The functions above state the contract of each operation. */
struct store_engine {
    int (*append)(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                  struct jp_error *error);
    int (*open_source)(struct store *store, struct source **out, struct jp_error *error);
    void (*close_source)(struct source *source);
    int (*trim)(struct store *store, struct jp_error *error);
    /*
     * The compactor also calls trim(), and builds only when that has nothing left to do. Rollups
     * could otherwise outrun a size limit, and senders would wait to make room for all of them.
     */
    bool trims_before_building;
    int (*edit_controls)(struct store *store, const char *process_uuid,
                         struct control_editor *editor, struct jp_error *error);
    int (*health)(struct store *store, struct jp_error *error);
    void (*usage)(struct store *store, struct store_usage *out);
    void (*close)(struct store *store);
};

/* The first member of an engine's own state. */
struct store {
    const struct store_engine *engine;
    atomic_bool reads_cancelled;
    struct compactor *compactor; /* From store_start_compacting() on. */
    struct source *compacted;
    pthread_t compacting;
    sem_t stop_compacting;
};
