/* The SQLite engine: one connection writes, under a lock, and each query opens its own. */
#include "append.h"
#include "controls.h"
#include "database.h"
#include "jvmpulse/clock.h"
#include "reader.h"
#include "rollups.h"
#include "trim.h"

#include <errno.h>

/* A failed write must be forgotten, or a balancer that acts on it would never send another. */
#define UNHEALTHY_NANOS (30 * JP_NANOS_PER_SECOND)

struct sqlite_store {
    struct store store;
    struct database database;
    struct trim_counts removed;
    struct packer *packer; /* For the holder of the writer. */

    /* A lock of their own, so that a health check does not wait for a batch. */
    pthread_mutex_t health_lock;
    int64_t unhealthy_until_nanos;
    struct jp_error last_failure;
};

static int trim(struct store *store, struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    return trim_step(&self->database, store->compactor, &self->removed, error);
}

static void note_health(struct sqlite_store *self, const struct jp_error *failure)
{
    pthread_mutex_lock(&self->health_lock);
    self->unhealthy_until_nanos = failure ? jp_monotonic_nanos() + UNHEALTHY_NANOS : 0;
    if (failure)
        self->last_failure = *failure;
    pthread_mutex_unlock(&self->health_lock);
}

static int append(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                  struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    struct database *database = &self->database;
    struct connection *writer = database_lock_to_grow(database);
    append_batch(writer, self->packer, batch, database_oldest_millis(database), outcome);
    const int result = database_unlock(database, error);

    if (result == -EIO)
        note_health(self, error);
    else if (result == 0 && outcome->stored > 0)
        note_health(self, NULL);

    /*
     * Senders make their own room, so that they cannot outrun the limit. The batch is stored
     * whatever happens here, and a failure that lasts is met again by the next regular trim.
     */
    trim_to_limit(database, store->compactor, &self->removed);
    return result;
}

static int open_source(struct store *store, struct source **out, struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    const int result = reader_open(&self->database, &store->reads_cancelled, out, error);
    if (result == 0)
        (*out)->rollups = &sqlite_rollups;
    return result;
}

static int edit_controls(struct store *store, const char *process_uuid,
                         struct control_editor *editor, struct jp_error *error)
{
    struct database *database = &((struct sqlite_store *)store)->database;
    pthread_mutex_lock(&database->write_lock);
    controls_edit(&database->writer, process_uuid, editor);
    return database_unlock(database, error);
}

static int health(struct store *store, struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    int result = 0;
    pthread_mutex_lock(&self->health_lock);
    if (jp_monotonic_nanos() < self->unhealthy_until_nanos)
        result = jp_fail(error, -EIO, "cannot write to the store: %s", self->last_failure.text);
    pthread_mutex_unlock(&self->health_lock);
    return result;
}

static void usage(struct store *store, struct store_usage *out)
{
    const struct sqlite_store *self = (struct sqlite_store *)store;
    *out = (struct store_usage){
        .disk_bytes =
            (uint64_t)(database_disk_bytes(&self->database) + self->database.reserve.bytes),
        .removed_for_age = self->removed.for_age,
        .removed_for_size = self->removed.for_size,
    };
}

static void close_store(struct store *store)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    database_close(&self->database);
    packer_free(self->packer);
    pthread_mutex_destroy(&self->health_lock);
    free(self);
}

static const struct store_engine sqlite_engine = {
    .append = append,
    .open_source = open_source,
    .close_source = reader_close,
    .trim = trim,
    .trims_before_building = true,
    .edit_controls = edit_controls,
    .health = health,
    .usage = usage,
    .close = close_store,
};

int store_open_sqlite(const char *folder, const struct store_limits *limits, struct store **out,
                      struct jp_error *error)
{
    struct sqlite_store *self = calloc(1, sizeof(*self));
    /* A dictionary stays whole until its last record goes, so it must be small for the store. */
    const size_t share = limits->max_bytes > 0 ? (size_t)limits->max_bytes / 16 : SIZE_MAX;
    if (!self || !(self->packer = packer_create(JP_MIN(share, PACKING_DICTIONARY_BYTES)))) {
        free(self);
        return jp_fail(error, -ENOMEM, "out of memory");
    }
    self->store.engine = &sqlite_engine;
    pthread_mutex_init(&self->health_lock, NULL);
    const int result = database_open(&self->database, folder, limits, error);
    if (result != 0) {
        close_store(&self->store);
        return result;
    }
    *out = &self->store;
    return 0;
}
