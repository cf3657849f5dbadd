#include "database.h"

#include "jvmpulse/clock.h"
#include "schema.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FILE_NAME "jvmpulse.db"
/* The part of the size limit that is left to the write-ahead log, unless a quarter is less. */
#define LOG_ALLOWANCE_BYTES (INT64_C(32) << 20)
/* The reserve's size, unless a sixteenth of the size limit is less. */
#define RESERVE_BYTES (INT64_C(8) << 20)
/* See checkpoint(). */
#define READER_WAIT_MILLIS 50
#define WAIT_PAUSE_NANOS JP_NANOS_PER_SECOND

static int64_t file_bytes(const struct database *self, const char *suffix)
{
    char path[PATH_MAX + 8];
    struct stat status;
    (void)snprintf(path, sizeof(path), "%s%s", self->path, suffix);
    return stat(path, &status) == 0 ? status.st_size : 0;
}

int64_t database_disk_bytes(const struct database *self)
{
    return file_bytes(self, "") + file_bytes(self, "-wal") + file_bytes(self, "-shm");
}

int64_t database_max_bytes(const struct database *self)
{
    const int64_t limit = self->limits.max_bytes;
    return limit > 0 ? limit - JP_MIN(limit / 4, LOG_ALLOWANCE_BYTES) : INT64_MAX;
}

int64_t database_oldest_millis(const struct database *self)
{
    return self->limits.retain_millis > 0 ? jp_epoch_millis() - self->limits.retain_millis : 0;
}

bool database_log_is_long(const struct database *self)
{
    return file_bytes(self, "-wal") > LOG_ALLOWANCE_BYTES / 2 ||
           (self->limits.max_bytes > 0 && database_disk_bytes(self) > self->limits.max_bytes);
}

/*
 * False if a reader was in the way. The log can start over only while no reader uses it, and with
 * several queries at work that moment may never come by chance. So this waits, but batches wait
 * with it, and so only for about as long as a query's transaction lasts. A reader that outlasts
 * the wait, such as a backup, is then left alone for a while.
 */
static bool checkpoint(struct database *self)
{
    struct connection *writer = &self->writer;
    const bool waits = jp_monotonic_nanos() >= self->next_wait_nanos;
    sqlite3_busy_timeout(writer->db, waits ? READER_WAIT_MILLIS : 0);
    const bool is_done = connection_run(writer, "PRAGMA wal_checkpoint(TRUNCATE)", "") == 0;
    sqlite3_busy_timeout(writer->db, CONNECTION_BUSY_MILLIS);
    if (waits && !is_done)
        self->next_wait_nanos = jp_monotonic_nanos() + WAIT_PAUSE_NANOS;
    return is_done;
}

void database_empty_log(struct database *self)
{
    struct connection *writer = &self->writer;
    if (!checkpoint(self) || connection_file_bytes(writer) <= connection_database_bytes(writer))
        return;
    /*
     * Space was claimed for a batch that was never committed. SQLite shortens a file only when it
     * vacuums a free page, so this makes some.
     */
    connection_execute(writer, "BEGIN IMMEDIATE;"
                               "INSERT INTO rollup_stacks VALUES (0, zeroblob(16384));"
                               "DELETE FROM rollup_stacks WHERE id = 0;"
                               "PRAGMA incremental_vacuum(8); COMMIT");
    checkpoint(self);
}

void database_recover(struct database *self)
{
    struct jp_error ignored;
    connection_finish(&self->writer, &ignored);
    database_empty_log(self);
    connection_finish(&self->writer, &ignored);
}

struct connection *database_lock_to_grow(struct database *self)
{
    pthread_mutex_lock(&self->write_lock);
    const int result = reserve_fill(&self->reserve);
    if (result != 0)
        self->writer.result = jp_fail(&self->writer.error, -EIO,
                                      "no room for the store's reserve: %s", strerror(-result));
    return &self->writer;
}

int database_unlock(struct database *self, struct jp_error *error)
{
    const int result = connection_finish(&self->writer, error);
    if (result == -EIO)
        database_recover(self);
    pthread_mutex_unlock(&self->write_lock);
    return result;
}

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

static int open_writer(struct database *self, struct jp_error *error)
{
    connection_open(&self->writer, self->path);
    schema_prepare(&self->writer);
    /* Some builds of SQLite write zeros over each freed page, which passes through the log. */
    connection_execute(&self->writer, "PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY;"
                                      "PRAGMA journal_size_limit = 8388608;"
                                      "PRAGMA secure_delete = FAST");
    return connection_finish(&self->writer, error);
}

int database_open(struct database *self, const char *folder, const struct store_limits *limits,
                  struct jp_error *error)
{
    pthread_mutex_init(&self->write_lock, NULL);
    self->limits = *limits;
    self->reserve.bytes = RESERVE_BYTES;
    if (limits->max_bytes > 0) {
        self->reserve.bytes = JP_MIN(limits->max_bytes / 16, RESERVE_BYTES);
        self->limits.max_bytes -= self->reserve.bytes;
    }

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
    database_recover(self);
    (void)reserve_fill(&self->reserve);
    return 0;
}

void database_close(struct database *self)
{
    connection_close(&self->writer);
    pthread_mutex_destroy(&self->write_lock);
}
