/* One SQLite connection, with its prepared statements. It belongs to one thread at a time. */
#pragma once

#include "codec.h"
#include "jvmpulse/formats/record.h"

#include <sqlite3.h>

#define CONNECTION_MAX_STATEMENTS 128
/* How long a statement waits for a lock that another program holds. */
#define CONNECTION_BUSY_MILLIS 5000

/*
 * The first failure sticks: it sets `result` and `error`, and later statements do nothing and
 * yield no rows. So a run of statements needs one check, at its end.
 */
struct connection {
    sqlite3 *db;
    struct codec codec;
    int result;
    struct jp_error error;
    bool lacked_space; /* SQLite's latest failure is one that a full disk can cause. */
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[CONNECTION_MAX_STATEMENTS];
};

/* The file must exist. Call connection_close() even after a failure. */
void connection_open(struct connection *connection, const char *path);
void connection_close(struct connection *connection);

/* Returns the stuck failure, if any, rolls back what it interrupted, and clears it. */
int connection_finish(struct connection *connection, struct jp_error *error);
void connection_fail(struct connection *connection, int code, const char *cause);
/* Fails unless `allocated`, and returns whether all is well. */
bool connection_check_memory(struct connection *connection, bool allocated);

/* Runs any number of statements that have no parameters. */
void connection_execute(struct connection *connection, const char *sql);

static inline void connection_reset(sqlite3_stmt **statement)
{
    sqlite3_reset(*statement);
}

/* Ends a statement, and so its read transaction, with its scope. */
#define AUTO_RESET __attribute__((cleanup(connection_reset)))

/*
 * `sql` is a literal, prepared once. Each letter of `types` binds one argument, without copying
 * it: i an int64_t, t a string or NULL, b a struct jp_buffer pointer, s a struct jp_span
 * pointer, whose data may be NULL. NULL after a failure.
 */
sqlite3_stmt *connection_query(struct connection *connection, const char *sql, const char *types,
                               ...);
/* Whether there is another row. */
bool connection_step(struct connection *connection, sqlite3_stmt *statement);
/* Runs a statement to its end. Returns the first column of its last row, or 0 if it has none. */
int64_t connection_run(struct connection *connection, const char *sql, const char *types, ...);

/* Valid until the statement moves on. */
struct jp_span connection_blob(sqlite3_stmt *row, int column);

/* codec_pack() and codec_unpack(), with failures that stick. They return whether all is well. */
bool connection_pack(struct connection *connection, const struct jp_buffer *dictionary,
                     const void *bytes, size_t size, struct jp_buffer *out);
bool connection_unpack(struct connection *connection, const struct jp_buffer *dictionary,
                       sqlite3_stmt *row, int column, struct jp_buffer *out);
/* Parses a column that holds packed JSON. NULL after a failure. */
json_t *connection_unpack_json(struct connection *connection, sqlite3_stmt *row, int column);

/* The database's size as this connection sees it, and the size of its file, which follows later. */
int64_t connection_database_bytes(struct connection *connection);
int64_t connection_file_bytes(struct connection *connection);
/* The database's size without its free pages. */
int64_t connection_used_bytes(struct connection *connection);

/*
 * Grows the file to hold the open transaction, or fails. Without that, a full disk could leave a
 * committed log that cannot be applied, and so can never be emptied.
 */
void connection_claim_space(struct connection *connection);
