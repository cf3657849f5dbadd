#include "outbox.h"

#include "settings.h"
#include "store/sqlite/connection.h"
#include "support/message.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define FILE_NAME "kafka-outbox.db"
#define FORMAT_VERSION 1
#define MAX_PLAIN_BYTES (INT64_C(64) << 20)

/* `lines` is JSON lines in zlib's format. Ids never repeat, so `lent_through` stays true. */
static const char schema[] = "BEGIN;"
                             "CREATE TABLE chunks (id INTEGER PRIMARY KEY AUTOINCREMENT,"
                             " type TEXT NOT NULL, records INTEGER NOT NULL,"
                             " plain_bytes INTEGER NOT NULL, lines BLOB NOT NULL);"
                             "CREATE INDEX chunks_by_type ON chunks (type, id, records);"
                             "PRAGMA user_version = 1;"
                             "COMMIT";

/* These have their queues from the start, so that no number of strange types crowds them out. */
static const char *const own_types[] = {
    "ProcessInfo",     "CpuAndMemory",   "IO",          "ThreadInfo", "Profile",
    "MethodLatency",   "MethodDuration", "AgentStatus", "Stacktrace", "MethodArgument",
    "EndpointLatency", "SlowCalls",      "Pause",       "Deadlock",   "OutOfMemory",
    "SparkExecutor",   "SparkTasks",     "SparkStage",  "FlinkTask",
};

struct queue {
    char type[KAFKA_MAX_TOPIC_LENGTH + 1];
    int64_t records;
    int64_t lent_records;
    int64_t lent_through; /* A chunk's id. */
};

struct outbox {
    pthread_mutex_t lock;
    struct connection connection;
    int64_t max_bytes;
    struct kafka_tally *tally;
    struct log_pace failure_pace;
    struct queue queues[OUTBOX_MAX_QUEUES];
    atomic_int queue_count; /* Publishes each queue's type, which then never changes. */
};

static int find_queue(const struct outbox *outbox, const char *type)
{
    for (int i = 0; type && i < outbox->queue_count; i++) {
        if (strcmp(outbox->queues[i].type, type) == 0)
            return i;
    }
    return -1;
}

int outbox_queue(struct outbox *outbox, const char *type)
{
    int queue = find_queue(outbox, type);
    if (queue >= 0 || !type || outbox->queue_count == OUTBOX_MAX_QUEUES)
        return queue;
    pthread_mutex_lock(&outbox->lock);
    queue = find_queue(outbox, type);
    if (queue < 0 && outbox->queue_count < OUTBOX_MAX_QUEUES) {
        queue = outbox->queue_count;
        (void)snprintf(outbox->queues[queue].type, sizeof(outbox->queues[queue].type), "%s", type);
        outbox->queue_count++;
    }
    pthread_mutex_unlock(&outbox->lock);
    return queue;
}

const char *outbox_waiting_type(struct outbox *outbox, int queue)
{
    pthread_mutex_lock(&outbox->lock);
    const bool waiting = outbox->queues[queue].records > 0;
    pthread_mutex_unlock(&outbox->lock);
    return waiting ? outbox->queues[queue].type : NULL;
}

static void publish_gauges(struct outbox *outbox)
{
    int64_t records = 0;
    for (int i = 0; i < outbox->queue_count; i++)
        records += outbox->queues[i].records;
    const int64_t bytes = connection_used_bytes(&outbox->connection);
    struct jp_error ignored;
    if (connection_finish(&outbox->connection, &ignored) == 0)
        outbox->tally->outbox_bytes = (uint64_t)bytes;
    outbox->tally->outbox_records = (uint64_t)records;
}

static int make_file(struct jp_buffer *path)
{
    for (char *slash = strchr(path->data + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path->data, S_IRWXU); /* Opening the file tells what matters. */
        *slash = '/';
    }
    const int file = open(path->data, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return file < 0 ? -errno : close(file);
}

static void prepare_file(struct connection *connection)
{
    connection_execute(connection, "PRAGMA busy_timeout = 500; PRAGMA locking_mode = EXCLUSIVE");
    const int64_t version = connection_run(connection, "PRAGMA user_version", "");
    if (version > FORMAT_VERSION)
        connection_fail(connection, -ENOTSUP, "a newer jvmpulse wrote it");
    if (version == 0)
        connection_execute(connection, "PRAGMA auto_vacuum = FULL");
    connection_execute(connection, "PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4194304;"
                                   "PRAGMA secure_delete = OFF");
    if (version == 0)
        connection_execute(connection, schema);
}

static void count_waiting(struct outbox *outbox)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        &outbox->connection, "SELECT type, sum(records) FROM chunks GROUP BY type", "");
    while (connection_step(&outbox->connection, row)) {
        const int queue = outbox_queue(outbox, (const char *)sqlite3_column_text(row, 0));
        if (queue >= 0)
            outbox->queues[queue].records = sqlite3_column_int64(row, 1);
    }
}

int outbox_open(const char *folder, int64_t max_bytes, struct kafka_tally *tally,
                struct outbox **out, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer path = {0};
    /* SQLite may take a name that starts with "file:" for a URI. */
    jp_buffer_printf(&path, "%s%s/" FILE_NAME, folder[0] == '/' ? "" : "./", folder);
    struct outbox *outbox = path.failed ? NULL : calloc(1, sizeof(*outbox));
    if (!outbox)
        return jp_fail(error, -ENOMEM, "out of memory");
    pthread_mutex_init(&outbox->lock, NULL);
    outbox->max_bytes = max_bytes;
    outbox->tally = tally;

    int result = make_file(&path);
    if (result == 0)
        connection_open(&outbox->connection, path.data);
    else
        connection_fail(&outbox->connection, result, strerror(-result));
    prepare_file(&outbox->connection);
    for (size_t i = 0; i < JP_COUNT(own_types); i++)
        outbox_queue(outbox, own_types[i]);
    count_waiting(outbox);
    struct jp_error cause;
    result = connection_finish(&outbox->connection, &cause);
    if (result != 0) {
        outbox_close(outbox);
        return jp_fail(error, result, "cannot open the Kafka outbox %s: %s", path.data, cause.text);
    }
    publish_gauges(outbox);
    *out = outbox;
    return 0;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    connection_close(&outbox->connection);
    pthread_mutex_destroy(&outbox->lock);
    free(outbox);
}

bool outbox_pack(const struct jp_buffer *lines, struct outbox_chunk *chunk)
{
    uLongf size = compressBound(lines->size);
    JP_AUTO_FREE Bytef *packed = lines->failed ? NULL : malloc(size);
    if (!packed ||
        compress2(packed, &size, (const Bytef *)lines->data, lines->size, Z_BEST_SPEED) != Z_OK)
        return false;
    jp_buffer_append(&chunk->packed, packed, size);
    chunk->plain_bytes = (int64_t)lines->size;
    return !chunk->packed.failed;
}

/* Adds the records that it drops to `dropped`, by queue. */
static void make_room(struct outbox *outbox, int64_t *dropped)
{
    struct connection *connection = &outbox->connection;
    int64_t excess = connection_used_bytes(connection) - outbox->max_bytes;
    if (excess <= 0)
        return;
    excess += JP_MIN(outbox->max_bytes / 16, INT64_C(4) << 20); /* Spares the next batches. */
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection, "SELECT id, type, records, length(lines) FROM chunks ORDER BY id", "");
    while (excess > 0 && connection_step(connection, row)) {
        const int64_t id = sqlite3_column_int64(row, 0);
        const int queue = find_queue(outbox, (const char *)sqlite3_column_text(row, 1));
        if (queue < 0 || id <= outbox->queues[queue].lent_through)
            continue;
        dropped[queue] += sqlite3_column_int64(row, 2);
        excess -= sqlite3_column_int64(row, 3);
        connection_run(connection, "DELETE FROM chunks WHERE id = ?", "i", id);
    }
}

/* Ends a run of statements whose failure loses no record. */
static bool finish(struct outbox *outbox, struct jp_error *error)
{
    if (connection_finish(&outbox->connection, error) == 0)
        return true;
    outbox->tally->errors++;
    if (log_pace_allows(&outbox->failure_pace))
        print_message("cannot use the Kafka outbox: %s", error->text);
    /* SQLite reuses its log only after a checkpoint, and starts one only after a commit. */
    struct jp_error ignored;
    connection_execute(&outbox->connection, "PRAGMA wal_checkpoint");
    connection_finish(&outbox->connection, &ignored);
    return false;
}

bool outbox_add(struct outbox *outbox, const struct outbox_chunk *chunks, size_t count,
                struct jp_error *error)
{
    struct connection *connection = &outbox->connection;
    int64_t added[OUTBOX_MAX_QUEUES] = {0};
    int64_t dropped[OUTBOX_MAX_QUEUES] = {0};
    pthread_mutex_lock(&outbox->lock);
    connection_execute(connection, "PRAGMA synchronous = FULL; BEGIN");
    for (const struct outbox_chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        connection_run(connection, "INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?)", "tiib",
                       outbox->queues[chunk->queue].type, chunk->records, chunk->plain_bytes,
                       &chunk->packed);
        added[chunk->queue] += chunk->records;
    }
    make_room(outbox, dropped);
    connection_execute(connection, "COMMIT");

    const bool kept = finish(outbox, error);
    uint64_t lost = 0;
    for (int i = 0; kept && i < OUTBOX_MAX_QUEUES; i++) {
        outbox->queues[i].records += added[i] - dropped[i];
        lost += (uint64_t)dropped[i];
    }
    publish_gauges(outbox);
    pthread_mutex_unlock(&outbox->lock);
    kafka_tally_lose(outbox->tally, KAFKA_LOSS_OUTBOX_FULL, lost,
                     "the outbox is at its --kafka-outbox-size, so the oldest are dropped");
    return kept;
}

static bool read_next(struct outbox *outbox, struct queue *queue, struct outbox_chunk *chunk)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(&outbox->connection,
                         "SELECT id, records, plain_bytes, lines FROM chunks"
                         " WHERE type = ? AND id > ? ORDER BY id LIMIT 1",
                         "ti", queue->type, queue->lent_through);
    if (!connection_step(&outbox->connection, row))
        return false;
    chunk->records = sqlite3_column_int64(row, 1);
    chunk->plain_bytes = sqlite3_column_int64(row, 2);
    const void *packed = sqlite3_column_blob(row, 3);
    if (packed)
        jp_buffer_append(&chunk->packed, packed, (size_t)sqlite3_column_bytes(row, 3));
    queue->lent_through = sqlite3_column_int64(row, 0);
    queue->lent_records += chunk->records;
    return true;
}

static bool unpack(const struct outbox_chunk *chunk, struct jp_buffer *lines)
{
    if (chunk->plain_bytes <= 0 || chunk->plain_bytes > MAX_PLAIN_BYTES)
        return false;
    uLongf size = (uLongf)chunk->plain_bytes;
    JP_AUTO_FREE Bytef *plain = malloc(size);
    if (!plain ||
        uncompress(plain, &size, (const Bytef *)chunk->packed.data, chunk->packed.size) != Z_OK)
        return false;
    jp_buffer_append(lines, plain, size);
    return !lines->failed;
}

bool outbox_lend(struct outbox *outbox, int queue, struct jp_buffer *lines)
{
    struct outbox_chunk chunk = {0};
    pthread_mutex_lock(&outbox->lock);
    const bool found = read_next(outbox, &outbox->queues[queue], &chunk);
    struct jp_error logged;
    finish(outbox, &logged);
    pthread_mutex_unlock(&outbox->lock);
    if (found && !unpack(&chunk, lines))
        kafka_tally_lose(outbox->tally, KAFKA_LOSS_OUTBOX_FAILED, (uint64_t)chunk.records,
                         "a part of the outbox cannot be read");
    jp_buffer_free(&chunk.packed);
    return found;
}

bool outbox_settle(struct outbox *outbox, int queue)
{
    struct queue *settled = &outbox->queues[queue];
    pthread_mutex_lock(&outbox->lock);
    /* Not synced: a removal that a power cut undoes only repeats records. */
    connection_execute(&outbox->connection, "PRAGMA synchronous = NORMAL");
    connection_run(&outbox->connection, "DELETE FROM chunks WHERE type = ? AND id <= ?", "ti",
                   settled->type, settled->lent_through);
    struct jp_error logged;
    const bool removed = finish(outbox, &logged);
    if (removed) {
        settled->records -= settled->lent_records;
        settled->lent_records = 0;
        publish_gauges(outbox);
    }
    pthread_mutex_unlock(&outbox->lock);
    return removed;
}
