/* The SQLite engine: one connection writes, under a lock, and each query opens its own. */
#include "append.h"
#include "connection.h"
#include "controls.h"
#include "jvmpulse/clock.h"
#include "reader.h"
#include "schema.h"
#include "store/reserve.h"
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct trim_step {
    uint64_t removed_for_age;
    uint64_t removed_for_size;
    bool unfinished;
};

/* Batches wait for as long as a step takes. */
#define STEP_NANOS (50 * JP_NANOS_PER_MILLI)

/* Returns 0 if no record was made before that time. */
static int64_t find_oldest(struct connection *connection, int64_t before_millis)
{
    return connection_run(
        connection, "SELECT id FROM records WHERE age_millis < ?1 ORDER BY age_millis LIMIT 1", "i",
        before_millis);
}

static bool remove_oldest(struct connection *connection, int64_t before_millis)
{
    const int64_t id = find_oldest(connection, before_millis);
    if (id != 0)
        connection_run(connection, "DELETE FROM records WHERE id = ?1", "i", id);
    return id != 0 && connection->result == 0;
}

/*
 * For one short transaction, removes up to `max_records` of the oldest records while they were made
 * before `oldest_millis` or the database is over `max_bytes`, and shrinks the database by as much.
 */
static struct trim_step trim_records(struct connection *connection, int64_t oldest_millis,
                                     int64_t max_bytes, uint64_t max_records)
{
    struct trim_step step = {0};
    if (find_oldest(connection, oldest_millis) == 0 &&
        connection_used_bytes(connection) <= max_bytes)
        return step;

    connection_execute(connection, "BEGIN IMMEDIATE");
    const int64_t deadline = jp_monotonic_nanos() + STEP_NANOS;
    while (!step.unfinished) {
        if (remove_oldest(connection, oldest_millis))
            step.removed_for_age++;
        else if (connection_used_bytes(connection) > max_bytes &&
                 remove_oldest(connection, INT64_MAX))
            step.removed_for_size++;
        else
            break;
        step.unfinished = jp_monotonic_nanos() > deadline ||
                          step.removed_for_age + step.removed_for_size >= max_records;
    }
    connection_execute(connection, "PRAGMA incremental_vacuum; COMMIT");
    return connection->result == 0 ? step : (struct trim_step){0};
}

/* False if a reader was in the way. */
static bool checkpoint(struct connection *connection)
{
    return connection_run(connection, "PRAGMA wal_checkpoint(TRUNCATE)", "") == 0;
}

/* Applies and empties the write-ahead log. Only then does a shrunken database leave the disk. */
static void trim_log(struct connection *connection)
{
    if (!checkpoint(connection) ||
        connection_file_bytes(connection) <= connection_database_bytes(connection))
        return;
    /*
     * Space was claimed for a batch that was never committed. SQLite shortens a file only when it
     * vacuums a free page, so this makes some.
     */
    connection_execute(connection,
                       "BEGIN IMMEDIATE;"
                       "INSERT INTO processes (uuid, summary) VALUES (x'', zeroblob(16384));"
                       "DELETE FROM processes WHERE uuid = x'';"
                       "PRAGMA incremental_vacuum; COMMIT");
    checkpoint(connection);
}

#define FILE_NAME "jvmpulse.db"
/* The part of the size limit that is left to the write-ahead log, unless a quarter is less. */
#define LOG_ALLOWANCE_BYTES (INT64_C(32) << 20)
/* The reserve's size, unless a sixteenth of the size limit is less. */
#define RESERVE_BYTES (INT64_C(8) << 20)
/* On a full disk, a step removes this many records, or as many fewer as it has room for. */
#define CRAMPED_STEP_RECORDS 256
/* A failed write must be forgotten, or a balancer that acts on it would never send another. */
#define UNHEALTHY_NANOS (30 * JP_NANOS_PER_SECOND)

struct sqlite_store {
    struct store store;
    struct store_limits limits; /* Without the reserve's part of the size. */
    char path[PATH_MAX];
    atomic_uint_least64_t removed_for_age;
    atomic_uint_least64_t removed_for_size;

    pthread_mutex_t write_lock;
    struct connection writer;
    struct reserve reserve;

    /* A lock of their own, so that a health check does not wait for a batch. */
    pthread_mutex_t health_lock;
    int64_t unhealthy_until_nanos;
    struct jp_error last_failure;
};

static int64_t disk_bytes(const struct sqlite_store *self)
{
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    int64_t total = 0;
    for (size_t i = 0; i < JP_COUNT(suffixes); i++) {
        char path[PATH_MAX + 8];
        struct stat status;
        (void)snprintf(path, sizeof(path), "%s%s", self->path, suffixes[i]);
        if (stat(path, &status) == 0)
            total += status.st_size;
    }
    return total;
}

static bool is_over_size(const struct sqlite_store *self)
{
    return self->limits.max_bytes > 0 && disk_bytes(self) > self->limits.max_bytes;
}

static int64_t oldest_millis(const struct sqlite_store *self)
{
    return self->limits.retain_millis > 0 ? jp_epoch_millis() - self->limits.retain_millis : 0;
}

static int64_t max_database_bytes(const struct sqlite_store *self)
{
    const int64_t limit = self->limits.max_bytes;
    return limit > 0 ? limit - JP_MIN(limit / 4, LOG_ALLOWANCE_BYTES) : INT64_MAX;
}

/* Gives back the space that a failed or interrupted write took, if it can. */
static void empty_log(struct sqlite_store *self)
{
    struct jp_error ignored;
    trim_log(&self->writer);
    connection_finish(&self->writer, &ignored);
}

static int take_trim_step(struct sqlite_store *self, uint64_t max_records, struct jp_error *error)
{
    if (schema_remove_leftovers(&self->writer))
        return 1;
    const struct trim_step step =
        trim_records(&self->writer, oldest_millis(self), max_database_bytes(self), max_records);
    self->removed_for_age += step.removed_for_age;
    self->removed_for_size += step.removed_for_size;
    if (step.removed_for_age + step.removed_for_size > 0 || is_over_size(self))
        trim_log(&self->writer);
    const int result = connection_finish(&self->writer, error);
    return result < 0 ? result : step.unfinished;
}

static int take_cramped_step(struct sqlite_store *self, struct jp_error *error)
{
    int result = -EIO;
    reserve_release(&self->reserve);
    for (uint64_t records = CRAMPED_STEP_RECORDS; records > 0 && result == -EIO; records /= 4) {
        empty_log(self);
        result = take_trim_step(self, records, error);
    }
    if (result < 0)
        empty_log(self);
    (void)reserve_fill(&self->reserve);
    return result;
}

static int trim(struct store *store, struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->write_lock);
    int result = take_trim_step(self, UINT64_MAX, error);
    if (result == -EIO && self->writer.lacked_space)
        result = take_cramped_step(self, error);
    pthread_mutex_unlock(&self->write_lock);
    return result;
}

static void note_health(struct sqlite_store *self, const struct jp_error *failure)
{
    pthread_mutex_lock(&self->health_lock);
    self->unhealthy_until_nanos = failure ? jp_monotonic_nanos() + UNHEALTHY_NANOS : 0;
    if (failure)
        self->last_failure = *failure;
    pthread_mutex_unlock(&self->health_lock);
}

static int write_batch(struct sqlite_store *self, struct store_batch *batch,
                       struct store_outcome *outcome, struct jp_error *error)
{
    int result = reserve_fill(&self->reserve);
    if (result != 0)
        return jp_fail(error, -EIO, "no room for the store's reserve: %s", strerror(-result));
    append_batch(&self->writer, batch, oldest_millis(self), outcome);
    result = connection_finish(&self->writer, error);
    if (result == -EIO)
        empty_log(self);
    return result;
}

static int append(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                  struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->write_lock);
    const int result = write_batch(self, batch, outcome, error);
    pthread_mutex_unlock(&self->write_lock);

    if (result == -EIO)
        note_health(self, error);
    else if (result == 0 && outcome->stored > 0)
        note_health(self, NULL);

    /*
     * Senders make their own room, so that they cannot outrun the limit, and leave none to be made
     * after the reply, which would write to the log again. The batch is stored whatever happens
     * here, and a failure that lasts is met again by the next regular trim.
     */
    struct jp_error ignored;
    bool unfinished = true;
    while (unfinished && (int64_t)disk_bytes(self) > max_database_bytes(self))
        unfinished = trim(store, &ignored) > 0;
    return result;
}

static int open_source(struct store *store, struct source **out, struct jp_error *error)
{
    return reader_open(((struct sqlite_store *)store)->path, &store->reads_cancelled, out, error);
}

static int edit_controls(struct store *store, const char *process_uuid,
                         struct control_editor *editor, struct jp_error *error)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    pthread_mutex_lock(&self->write_lock);
    controls_edit(&self->writer, process_uuid, editor);
    const int result = connection_finish(&self->writer, error);
    pthread_mutex_unlock(&self->write_lock);
    return result;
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
        .disk_bytes = (uint64_t)(disk_bytes(self) + self->reserve.bytes),
        .removed_for_age = self->removed_for_age,
        .removed_for_size = self->removed_for_size,
    };
}

static void close_store(struct store *store)
{
    struct sqlite_store *self = (struct sqlite_store *)store;
    connection_close(&self->writer);
    pthread_mutex_destroy(&self->write_lock);
    pthread_mutex_destroy(&self->health_lock);
    free(self);
}

static const struct store_engine sqlite_engine = {
    .append = append,
    .open_source = open_source,
    .close_source = reader_close,
    .trim = trim,
    .edit_controls = edit_controls,
    .health = health,
    .usage = usage,
    .close = close_store,
};

/* Creates the file, private to its owner, with the folders above it. Returns 0 or an errno. */
static int create_file(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        const int cause = mkdir(path, S_IRWXU) == 0 ? 0 : errno;
        *slash = '/';
        if (cause != 0 && cause != EEXIST)
            return cause;
    }
    const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return errno;
    close(file);
    return 0;
}

static int open_writer(struct sqlite_store *self, struct jp_error *error)
{
    connection_open(&self->writer, self->path);
    schema_prepare(&self->writer);
    connection_execute(&self->writer, "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;"
                                      "PRAGMA journal_size_limit = 8388608");
    return connection_finish(&self->writer, error);
}

static int open_database(struct sqlite_store *self, const char *folder, struct jp_error *error)
{
    /* The leading "./" keeps SQLite from reading a name that starts with "file:" as a URI. */
    const int length = snprintf(self->path, sizeof(self->path), "%s%s/" FILE_NAME,
                                folder[0] == '/' ? "" : "./", folder);
    const int cause = length < PATH_MAX ? create_file(self->path) : ENAMETOOLONG;
    if (cause != 0)
        return jp_fail(error, -cause, "cannot write to the data folder %.300s: %s", folder,
                       strerror(cause));

    (void)snprintf(self->reserve.path, sizeof(self->reserve.path), "%s-reserve", self->path);
    struct jp_error failure;
    int result = open_writer(self, &failure);
    if (result == -EIO && self->writer.lacked_space) {
        connection_close(&self->writer);
        reserve_release(&self->reserve);
        result = open_writer(self, &failure);
    }
    if (result != 0)
        return jp_fail(error, result, "cannot open the store %s: %s", self->path, failure.text);
    /*
     * A collector that was killed may have written a batch and not synced it. This syncs it, before
     * its sender is told that the records are stored already.
     */
    empty_log(self);
    (void)reserve_fill(&self->reserve);
    return 0;
}

int store_open_sqlite(const char *folder, const struct store_limits *limits, struct store **out,
                      struct jp_error *error)
{
    struct sqlite_store *self = calloc(1, sizeof(*self));
    if (!self)
        return jp_fail(error, -ENOMEM, "out of memory");
    self->store.engine = &sqlite_engine;
    self->limits = *limits;
    self->reserve.bytes = RESERVE_BYTES;
    if (limits->max_bytes > 0) {
        self->reserve.bytes = JP_MIN(limits->max_bytes / 16, RESERVE_BYTES);
        self->limits.max_bytes -= self->reserve.bytes;
    }
    pthread_mutex_init(&self->write_lock, NULL);
    pthread_mutex_init(&self->health_lock, NULL);
    const int result = open_database(self, folder, error);
    if (result != 0) {
        close_store(&self->store);
        return result;
    }
    *out = &self->store;
    return 0;
}
