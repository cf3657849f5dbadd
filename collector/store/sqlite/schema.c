#include "schema.h"
#include "select/process.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* "JVMP", in the file's header. */
#define APPLICATION_ID 0x4A564D50

/*
 * Entry N takes a store from version N to N + 1. A released entry never changes; a new version
 * adds one here, and a fixture beside tests/integration/fixtures/store-v1.sql.
 *
 * processes  `summary` is the packed JSON of process_summary_add().
 * series     One process's records of one type and kind that start in one period and describe the
 *            process alike. Queries filter here, on a row for hundreds of records. `dictionary` is
 *            the packed start of its first record, with which all of them are packed.
 * records    `body` is the line as it arrived, packed. `age_millis` orders removal.
 * controls   Runs and probes, by the process's uuid. `body` is the JSON that store.h describes.
 *
 * Readers hold ids between transactions, so ids are never used twice.
 */
static const char *const migrations[] = {
    "CREATE TABLE processes ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  uuid TEXT NOT NULL UNIQUE,"
    "  summary BLOB NOT NULL);"
    "CREATE TABLE series ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  process INTEGER NOT NULL,"
    "  period INTEGER NOT NULL,"
    "  type TEXT NOT NULL,"
    "  kind TEXT NOT NULL,"
    "  identity TEXT NOT NULL,"
    "  dictionary BLOB NOT NULL);"
    "CREATE UNIQUE INDEX series_by_process ON series (process, period, type, kind, identity);"
    "CREATE INDEX series_by_period ON series (period, type, kind);"
    "CREATE TABLE records ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  process INTEGER NOT NULL,"
    "  seq INTEGER NOT NULL,"
    "  series INTEGER NOT NULL,"
    "  start_millis INTEGER NOT NULL,"
    "  age_millis INTEGER NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE UNIQUE INDEX records_by_seq ON records (process, seq);"
    "CREATE INDEX records_by_series ON records (series, start_millis, seq);"
    "CREATE INDEX records_by_age ON records (age_millis);"
    "CREATE TABLE controls ("
    "  id INTEGER PRIMARY KEY,"
    "  process TEXT NOT NULL,"
    "  type TEXT NOT NULL,"
    "  name TEXT NOT NULL,"
    "  open INTEGER NOT NULL,"
    "  created_millis INTEGER NOT NULL,"
    "  body TEXT NOT NULL,"
    "  UNIQUE (process, type, name));"
    "CREATE TRIGGER remove_empty_series AFTER DELETE ON records"
    "  WHEN NOT EXISTS (SELECT 1 FROM records WHERE series = old.series)"
    "  BEGIN DELETE FROM series WHERE id = old.series; END;"
    "CREATE TRIGGER remove_empty_process AFTER DELETE ON series"
    "  WHEN NOT EXISTS (SELECT 1 FROM series WHERE process = old.process)"
    "  BEGIN DELETE FROM processes WHERE id = old.process; END;",

    "CREATE TABLE outlines (id INTEGER PRIMARY KEY AUTOINCREMENT);"
    "CREATE TABLE outline_parts ("
    "  id INTEGER PRIMARY KEY,"
    "  outline INTEGER NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE INDEX parts_by_outline ON outline_parts (outline);"
    "CREATE TABLE sketches ("
    "  record INTEGER PRIMARY KEY,"
    "  outline INTEGER NOT NULL,"
    "  body BLOB NOT NULL);"
    "CREATE INDEX sketches_by_outline ON sketches (outline);"
    "CREATE TRIGGER remove_sketch AFTER DELETE ON records"
    "  BEGIN DELETE FROM sketches WHERE record = old.id; END;"
    "CREATE TRIGGER remove_unused_outline AFTER DELETE ON sketches"
    "  WHEN NOT EXISTS (SELECT 1 FROM sketches WHERE outline = old.outline)"
    "  BEGIN DELETE FROM outline_parts WHERE outline = old.outline;"
    "  DELETE FROM outlines WHERE id = old.outline; END;",

    /* Version 3. schema_remove_leftovers() drops the tables of these triggers. */
    "DROP TRIGGER remove_sketch;"
    "DROP TRIGGER remove_unused_outline;",
};

#define CURRENT_VERSION ((int64_t)JP_COUNT(migrations))

static int64_t read_version(struct connection *connection)
{
    const int64_t version = connection_run(connection, "PRAGMA user_version", "");
    const bool is_ours = connection_run(connection, "PRAGMA application_id", "") == APPLICATION_ID;
    const bool is_empty = connection_run(connection, "SELECT count(*) FROM sqlite_master", "") == 0;
    if (connection->result != 0)
        return CURRENT_VERSION;
    if (version < 0 || (!is_ours && (!is_empty || version != 0)))
        connection_fail(connection, -EINVAL, "it is another program's database");
    else if (version > CURRENT_VERSION)
        connection->result = jp_fail(&connection->error, -ENOTSUP,
                                     "a newer jvmpulse wrote it: it has version %" PRId64
                                     ", and jvmpulse " JP_VERSION " reads up to version %" PRId64
                                     "; upgrade, or choose another --data folder",
                                     version, CURRENT_VERSION);
    return connection->result == 0 ? version : CURRENT_VERSION;
}

static void migrate(struct connection *connection)
{
    connection_execute(connection, "BEGIN IMMEDIATE");
    /* Read again under the lock: another collector may have been first. */
    for (int64_t version = read_version(connection); version < CURRENT_VERSION; version++) {
        char stamp[128];
        (void)snprintf(stamp, sizeof(stamp),
                       "PRAGMA application_id = %d; PRAGMA user_version = %" PRId64, APPLICATION_ID,
                       version + 1);
        connection_execute(connection, migrations[version]);
        connection_execute(connection, stamp);
    }
    connection_execute(connection, "COMMIT");
}

/* Dropping a table of gigabytes at once would take minutes, and as much disk for the log. */
bool schema_remove_leftovers(struct connection *connection)
{
    if (!connection_run(connection, "SELECT 1 FROM sqlite_master WHERE name = 'sketches'", ""))
        return false;
    const int changes = sqlite3_total_changes(connection->db);
    connection_execute(
        connection,
        "BEGIN IMMEDIATE;"
        "DELETE FROM sketches WHERE record IN (SELECT record FROM sketches LIMIT 64);"
        "DELETE FROM outline_parts WHERE id IN (SELECT id FROM outline_parts LIMIT 64)");
    if (sqlite3_total_changes(connection->db) == changes)
        connection_execute(connection,
                           "DROP TABLE sketches; DROP TABLE outline_parts; DROP TABLE outlines");
    connection_execute(connection, "PRAGMA incremental_vacuum; COMMIT");
    return connection->result == 0;
}

void schema_prepare(struct connection *connection)
{
    /* Only a file without tables can take the mode that lets it shrink. */
    if (read_version(connection) == 0)
        connection_execute(connection, "PRAGMA auto_vacuum = INCREMENTAL");
    connection_execute(connection, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
    migrate(connection);
    schema_remove_leftovers(connection);
}
