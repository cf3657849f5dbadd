#include "processes.h"

#include "jvmpulse/clock.h"
#include "select/process.h"
#include "select/selection.h"

#include <errno.h>
#include <string.h>

/* The index by time is this coarse, so that few batches change it. */
#define PERIOD_MILLIS 600000
#define SHORTEST_SHARED_BYTES 512
#define LONGEST_SHARED_BYTES ((size_t)128 << 10)

/*
 * Names a class path by its files without their folders, which differ between the containers of
 * YARN. Two that share a name need not be equal: it is only a dictionary, and gets less use.
 */
static int64_t digest_files(const char *class_path)
{
    uLong digest = 0;
    for (const char *at = class_path; *at; at += *at == ':') {
        const size_t size = strcspn(at, ":");
        const char *slash = memrchr(at, '/', size);
        const char *name = slash ? slash : at;
        digest = crc32(digest, (const Bytef *)name, (uInt)(at + size - name));
        at += size;
    }
    return (int64_t)digest;
}

/* Sets `out` to the process's class path, and returns false if it has none. */
static bool read_class_path(struct connection *connection, int64_t process, struct jp_buffer *out)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(connection,
                         "SELECT body FROM class_paths WHERE digest ="
                         " (SELECT class_path FROM process_index WHERE process = ?1)",
                         "i", process);
    return connection_step(connection, row) && connection_unpack(connection, NULL, row, 0, out);
}

bool process_writer_share_class_path(const struct process_writer *writer, const json_t *record,
                                     struct jp_buffer *out)
{
    struct connection *connection = writer->connection;
    const int64_t process = writer->id;
    const char *text = jp_field_text(record, "jvmClassPath");
    const size_t size = text ? strnlen(text, LONGEST_SHARED_BYTES) : 0;
    if (size >= SHORTEST_SHARED_BYTES) {
        const int64_t digest = digest_files(text);
        connection_run(connection,
                       "UPDATE process_index SET class_path = ?2"
                       " WHERE process = ?1 AND class_path IS NULL",
                       "ii", process, digest);
        if (connection->result == 0 && sqlite3_changes(connection->db) > 0 &&
            !connection_run(connection, "SELECT 1 FROM class_paths WHERE digest = ?1", "i",
                            digest) &&
            connection_pack(connection, NULL, text, size, out))
            connection_run(connection, "INSERT INTO class_paths (digest, body) VALUES (?1, ?2)",
                           "ib", digest, out);
    }
    return text && read_class_path(connection, process, out);
}

static bool pack_json(struct connection *connection, const struct jp_buffer *dictionary,
                      const json_t *json, struct jp_buffer *out)
{
    JP_AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);
    return connection_check_memory(connection, text != NULL) && text &&
           connection_pack(connection, dictionary, text, strlen(text), out);
}

/* What stands for a record in a stored summary has no type. */
static json_t *whole_record(const json_t *summary, const char *key)
{
    json_t *record = json_object_get(summary, key);
    return json_object_get(record, "type") ? record : NULL;
}

/* Moves the records that have come since the summary was read to their own table. */
static void save_records(struct process_writer *writer)
{
    struct connection *connection = writer->connection;
    JP_AUTO_BUFFER struct jp_buffer class_path = {0};
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    for (int64_t i = 0; i < SUMMARY_RECORDS; i++) {
        const json_t *record = whole_record(writer->summary, summary_records[i]);
        if (!record)
            continue;
        const bool shares = i == 0 && process_writer_share_class_path(writer, record, &class_path);
        if (pack_json(connection, shares ? &class_path : NULL, record, &packed))
            connection_run(connection, "REPLACE INTO latest_records (id, body) VALUES (?1, ?2)",
                           "ib", 4 * writer->id + i, &packed);
        json_t *stub = json_pack("{sO* sO* sO*}", "seq", json_object_get(record, "seq"),
                                 AGENT_VERSION, json_object_get(record, AGENT_VERSION),
                                 PROCESS_START, json_object_get(record, PROCESS_START));
        connection_check_memory(
            connection, json_object_set_new(writer->summary, summary_records[i], stub) == 0);
    }
}

static void save_row(const struct process_writer *writer)
{
    struct connection *connection = writer->connection;
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    struct process_row row;
    if (!connection_check_memory(connection, process_row_of(writer->summary, &scratch, &row) == 0))
        return;
    /* A buffer that stays empty is bound as NULL, which leaves its column as it is. */
    JP_AUTO_BUFFER struct jp_buffer identity = {0};
    JP_AUTO_BUFFER struct jp_buffer status = {0};
    JP_AUTO_BUFFER struct jp_buffer usage = {0};
    for (int part = 0; part <= PROCESS_PART_INFO; part++)
        process_row_encode(&row, part, &identity);
    if (whole_record(writer->summary, SUMMARY_STATUS))
        process_row_encode(&row, PROCESS_PART_STATUS, &status);
    if (whole_record(writer->summary, SUMMARY_USAGE))
        process_row_encode(&row, PROCESS_PART_USAGE, &usage);
    connection_check_memory(connection, !identity.failed && !status.failed && !usage.failed);
    connection_run(connection,
                   "UPDATE process_index SET last_millis = ?2, first_arrival_millis = ?3,"
                   " last_arrival_millis = ?4, identity = ?5, status = coalesce(?6, status),"
                   " usage = coalesce(?7, usage) WHERE process = ?1",
                   "iiiibbb", writer->id, row.last_millis, row.first_arrival_millis,
                   row.last_arrival_millis, &identity, &status, &usage);
    /* To set an indexed column rewrites its index, even if the value is the same. */
    connection_run(connection,
                   "UPDATE process_index SET (service, app_id, last_period, first_millis) ="
                   " (?2, ?3, ?4, ?5) WHERE process = ?1"
                   " AND (service, app_id, last_period, first_millis) IS NOT (?2, ?3, ?4, ?5)",
                   "ittii", writer->id, row.texts[PROCESS_SERVICE], row.texts[PROCESS_APP_ID],
                   row.last_millis / PERIOD_MILLIS, row.first_millis);
}

void process_writer_close(struct process_writer *writer)
{
    struct connection *connection = writer->connection;
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    if (writer->uuid && !writer->is_kept) {
        connection_run(connection, "DELETE FROM processes WHERE id = ?1", "i", writer->id);
    } else if (writer->is_changed && connection->result == 0) {
        save_row(writer);
        save_records(writer);
        if (pack_json(connection, NULL, writer->summary, &packed))
            connection_run(connection, "UPDATE processes SET summary = ?1 WHERE id = ?2", "bi",
                           &packed, writer->id);
    }
    json_decref(writer->summary);
    free(writer->uuid);
    *writer = (struct process_writer){.connection = connection};
}

json_t *processes_read_head(struct connection *connection, const char *uuid, int64_t *id)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection, "SELECT id, summary FROM processes WHERE uuid = ?1", "t", uuid);
    if (!connection_step(connection, row))
        return NULL;
    *id = sqlite3_column_int64(row, 0);
    return connection_unpack_json(connection, row, 1);
}

bool process_writer_open(struct process_writer *writer, const char *uuid)
{
    struct connection *connection = writer->connection;
    if (writer->uuid && strcmp(writer->uuid, uuid) == 0)
        return true;
    process_writer_close(writer);
    writer->uuid = strdup(uuid);
    writer->summary = processes_read_head(connection, uuid, &writer->id);
    writer->is_kept = writer->summary != NULL;
    if (!writer->summary) {
        connection_run(connection, "INSERT INTO processes (uuid, summary) VALUES (?1, x'')", "t",
                       uuid);
        writer->id = sqlite3_last_insert_rowid(connection->db);
        connection_run(connection, "INSERT INTO process_index (process) VALUES (?1)", "i",
                       writer->id);
        writer->summary = json_object();
    }
    return connection_check_memory(connection, writer->uuid && writer->summary);
}

void process_writer_add(struct process_writer *writer, const struct jp_record *record,
                        int64_t arrival_millis)
{
    writer->is_changed = true;
    writer->is_kept |= arrival_millis > 0;
    connection_check_memory(writer->connection,
                            process_summary_add(writer->summary, record) == 0 &&
                                (arrival_millis == 0 || process_summary_note_arrival(
                                                            writer->summary, arrival_millis) == 0));
}

static char *find_unconverted(struct connection *connection)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(connection,
                         "SELECT uuid FROM processes WHERE id ="
                         " (SELECT process FROM process_index WHERE last_period IS NULL)",
                         "");
    if (!connection_step(connection, row))
        return NULL;
    const char *uuid = (const char *)sqlite3_column_text(row, 0);
    char *copy = uuid ? strdup(uuid) : NULL;
    connection_check_memory(connection, copy != NULL);
    return copy;
}

bool processes_convert(struct connection *connection, int64_t deadline_nanos)
{
    struct process_writer writer = {.connection = connection};
    do {
        JP_AUTO_FREE char *uuid = find_unconverted(connection);
        if (!uuid)
            return false;
        writer.is_changed = process_writer_open(&writer, uuid);
        process_writer_close(&writer);
    } while (jp_monotonic_nanos() < deadline_nanos);
    return true;
}

struct scan {
    struct connection *connection;
    const struct selection *selection;
    process_visitor visit;
    void *context;
};

static int scan_unconverted(const struct scan *scan)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(scan->connection,
                         "SELECT summary FROM process_index CROSS JOIN processes ON id = process"
                         " WHERE last_period IS NULL",
                         "");
    int result = 0;
    while (result == 0 && connection_step(scan->connection, row)) {
        json_auto_t *summary = connection_unpack_json(scan->connection, row, 0);
        if (summary)
            result = selection_visit_summary(scan->selection, summary, scan->visit, scan->context);
    }
    return result;
}

#define SELECT_ROWS                                                                    \
    "SELECT identity, status, usage, first_millis, last_millis, first_arrival_millis," \
    " last_arrival_millis FROM process_index WHERE last_period >= ?1 AND first_millis < ?2"

/* Of the processes that have this value as that text; see selection_narrow(). */
static int scan_rows(const struct scan *scan, int text, const char *value)
{
    static const char *const statements[PROCESS_TEXTS + 1] = {
        [PROCESS_UUID] = SELECT_ROWS " AND process = (SELECT id FROM processes WHERE uuid = ?3)",
        [PROCESS_APP_ID] = SELECT_ROWS " AND app_id = ?3",
        [PROCESS_SERVICE] = SELECT_ROWS " AND service = ?3",
        [PROCESS_TEXTS] = SELECT_ROWS,
    };
    AUTO_RESET sqlite3_stmt *stored = connection_query(
        scan->connection, statements[text], value ? "iit" : "ii",
        scan->selection->from_millis / PERIOD_MILLIS, scan->selection->to_millis, value);
    int result = 0;
    while (result == 0 && connection_step(scan->connection, stored)) {
        struct process_row row;
        process_row_init(&row);
        bool is_sound = true;
        for (int i = 0; i < 3; i++) {
            const struct jp_span parts = connection_blob(stored, i);
            is_sound &= process_row_decode(&row, parts.data, parts.size);
        }
        row.first_millis = sqlite3_column_int64(stored, 3);
        row.last_millis = sqlite3_column_int64(stored, 4);
        row.first_arrival_millis = sqlite3_column_int64(stored, 5);
        row.last_arrival_millis = sqlite3_column_int64(stored, 6);
        if (is_sound && row.texts[PROCESS_UUID])
            result = selection_visit_process(scan->selection, &row, scan->visit, scan->context);
        else
            connection_fail(scan->connection, -EIO, "the index of processes is damaged");
    }
    return result;
}

/* One transaction, so that a process that changes meanwhile is still visited once. */
int processes_scan(struct connection *connection, const struct selection *selection,
                   process_visitor visit, void *context)
{
    const struct scan scan = {connection, selection, visit, context};
    json_auto_t *values = json_object();
    const int text = selection_narrow(selection, values);
    if (text < 0)
        return text;
    connection_execute(connection, "SAVEPOINT processes");
    int result = scan_unconverted(&scan);
    if (result == 0 && text == PROCESS_TEXTS)
        result = scan_rows(&scan, text, NULL);
    for (void *at = json_object_iter(values); at && result == 0;
         at = json_object_iter_next(values, at))
        result = scan_rows(&scan, text, json_object_iter_key(at));
    connection_execute(connection, "RELEASE processes");
    return result;
}

json_t *processes_read_summary(struct connection *connection, const char *uuid)
{
    int64_t id = 0;
    json_auto_t *summary = processes_read_head(connection, uuid, &id);
    if (!summary)
        return NULL;
    JP_AUTO_BUFFER struct jp_buffer class_path = {0};
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    AUTO_RESET sqlite3_stmt *row = connection_query(
        connection, "SELECT id - ?1, body FROM latest_records WHERE id >= ?1 AND id < ?1 + ?2",
        "ii", 4 * id, (int64_t)SUMMARY_RECORDS);
    while (connection_step(connection, row)) {
        const int place = sqlite3_column_int(row, 0);
        const bool shares = place == 0 && read_class_path(connection, id, &class_path);
        if (connection_unpack(connection, shares ? &class_path : NULL, row, 1, &text) &&
            json_object_set_new(summary, summary_records[place],
                                json_loadb(text.data, text.size, 0, NULL)) != 0)
            connection_fail(connection, -EIO, "cannot read a stored summary");
    }
    return connection->result == 0 ? json_incref(summary) : NULL;
}
