#include "connection.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>

void connection_fail(struct connection *connection, int code, const char *cause)
{
    if (connection->result == 0)
        connection->result = jp_fail(&connection->error, code, "%s", cause);
}

bool connection_check_memory(struct connection *connection, bool allocated)
{
    if (!allocated)
        connection_fail(connection, -ENOMEM, "out of memory");
    return connection->result == 0;
}

static bool check(struct connection *connection, int status)
{
    if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE)
        return true;
    if (connection->result != 0)
        return false;
    const int cause = sqlite3_system_errno(connection->db);
    connection->lacked_space =
        status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    const bool has_cause = cause != 0 && (status == SQLITE_IOERR || status == SQLITE_CANTOPEN);
    connection->result = jp_fail(&connection->error, -EIO, "%s%s%s", sqlite3_errmsg(connection->db),
                                 has_cause ? ": " : "", has_cause ? strerror(cause) : "");
    return false;
}

void connection_open(struct connection *connection, const char *path)
{
    *connection = (struct connection){0};
    const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX;
    if (check(connection, sqlite3_open_v2(path, &connection->db, flags, NULL)))
        sqlite3_busy_timeout(connection->db, CONNECTION_BUSY_MILLIS);
}

void connection_close(struct connection *connection)
{
    for (size_t i = 0; i < CONNECTION_MAX_STATEMENTS; i++)
        sqlite3_finalize(connection->prepared[i].statement);
    sqlite3_close(connection->db);
    codec_free(&connection->codec);
}

int connection_finish(struct connection *connection, struct jp_error *error)
{
    const int result = connection->result;
    if (result == 0)
        return 0;
    *error = connection->error;
    if (connection->db && !sqlite3_get_autocommit(connection->db))
        sqlite3_exec(connection->db, "ROLLBACK", NULL, NULL, NULL);
    connection->result = 0;
    return result;
}

void connection_execute(struct connection *connection, const char *sql)
{
    if (connection->result == 0)
        check(connection, sqlite3_exec(connection->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct connection *connection, const char *sql)
{
    for (size_t i = 0; i < CONNECTION_MAX_STATEMENTS; i++) {
        sqlite3_stmt **statement = &connection->prepared[i].statement;
        if (connection->prepared[i].sql == sql)
            return *statement;
        if (*statement)
            continue;
        if (check(connection, sqlite3_prepare_v2(connection->db, sql, -1, statement, NULL)))
            connection->prepared[i].sql = sql;
        return *statement;
    }
    connection_fail(connection, -EIO, "too many prepared statements");
    return NULL;
}

static sqlite3_stmt *bind(struct connection *connection, const char *sql, const char *types,
                          va_list arguments)
{
    sqlite3_stmt *statement = connection->result == 0 ? prepare(connection, sql) : NULL;
    for (int i = 0; statement && types[i]; i++) {
        int status;
        if (types[i] == 'i') {
            status = sqlite3_bind_int64(statement, i + 1, va_arg(arguments, int64_t));
        } else if (types[i] == 't') {
            const char *text = va_arg(arguments, const char *);
            status = sqlite3_bind_text(statement, i + 1, text, -1, SQLITE_STATIC);
        } else if (types[i] == 's') {
            const struct jp_span *blob = va_arg(arguments, const struct jp_span *);
            status = sqlite3_bind_blob64(statement, i + 1, blob->data, blob->size, SQLITE_STATIC);
        } else {
            const struct jp_buffer *blob = va_arg(arguments, const struct jp_buffer *);
            status = sqlite3_bind_blob64(statement, i + 1, blob->data, blob->size, SQLITE_STATIC);
        }
        if (!check(connection, status))
            return NULL;
    }
    return statement;
}

sqlite3_stmt *connection_query(struct connection *connection, const char *sql, const char *types,
                               ...)
{
    va_list arguments;
    va_start(arguments, types);
    sqlite3_stmt *statement = bind(connection, sql, types, arguments);
    va_end(arguments);
    return statement;
}

bool connection_step(struct connection *connection, sqlite3_stmt *statement)
{
    if (connection->result != 0)
        return false;
    const int status = sqlite3_step(statement);
    return check(connection, status) && status == SQLITE_ROW;
}

int64_t connection_run(struct connection *connection, const char *sql, const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    AUTO_RESET sqlite3_stmt *statement = bind(connection, sql, types, arguments);
    va_end(arguments);
    int64_t value = 0;
    while (connection_step(connection, statement))
        value = sqlite3_column_int64(statement, 0);
    return value;
}

struct jp_span connection_blob(sqlite3_stmt *row, int column)
{
    const char *data = sqlite3_column_blob(row, column);
    return (struct jp_span){data, (size_t)sqlite3_column_bytes(row, column)};
}

static bool check_codec(struct connection *connection, int result)
{
    if (connection_check_memory(connection, result != -ENOMEM) && result != 0)
        connection_fail(connection, -EIO, "a stored record is damaged");
    return connection->result == 0;
}

bool connection_pack(struct connection *connection, const struct jp_buffer *dictionary,
                     const void *bytes, size_t size, struct jp_buffer *out)
{
    return check_codec(connection, codec_pack(&connection->codec, dictionary, bytes, size, out));
}

bool connection_unpack(struct connection *connection, const struct jp_buffer *dictionary,
                       sqlite3_stmt *row, int column, struct jp_buffer *out)
{
    const struct jp_span packed = connection_blob(row, column);
    return check_codec(connection,
                       codec_unpack(&connection->codec, dictionary, packed.data, packed.size, out));
}

json_t *connection_unpack_json(struct connection *connection, sqlite3_stmt *row, int column)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    if (!connection_unpack(connection, NULL, row, column, &text))
        return NULL;
    json_t *json = json_loadb(text.data, text.size, 0, NULL);
    check_codec(connection, json ? 0 : -EBADMSG);
    return json;
}

int64_t connection_database_bytes(struct connection *connection)
{
    return connection_run(
        connection, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", "");
}

int64_t connection_used_bytes(struct connection *connection)
{
    return connection_run(connection,
                          "SELECT (page_count - freelist_count) * page_size"
                          " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
                          "");
}

int64_t connection_file_bytes(struct connection *connection)
{
    sqlite3_file *file = NULL;
    sqlite3_int64 bytes = 0;
    if (connection->result == 0 &&
        check(connection, sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_FILE_POINTER,
                                               (void *)&file)))
        check(connection, file->pMethods->xFileSize(file, &bytes));
    return bytes;
}

void connection_claim_space(struct connection *connection)
{
    sqlite3_int64 bytes = connection_database_bytes(connection);
    if (connection->result != 0)
        return;
    /* SQLite acts on the hint only for a file that grows in chunks. No page is smaller. */
    int chunk_bytes = 512;
    sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk_bytes);
    if (sqlite3_file_control(connection->db, "main", SQLITE_FCNTL_SIZE_HINT, &bytes) != SQLITE_OK)
        connection_fail(connection, -EIO, "the database cannot grow: its disk is full or failing");
}
