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
 * processes  `summary` is the packed JSON of process_summary_add(). See processes.h, also for
 *            latest_records, class_paths and process_index.
 * series     One process's records of one type and kind that start in one period and describe the
 *            process alike. Queries filter here, on a row for hundreds of records. `dictionary` is
 *            the packed start of its first record, with which all of them are packed.
 * records    `age_millis` orders removal. `body` is packed. Where `dictionary` is 0 it is the line
 *            as it arrived, and otherwise the head of a profile; see store/packing.h.
 * dictionaries, dictionary_parts
 *            The calls that profiles share. `records` counts those that use a dictionary.
 * controls   Runs and probes, by the process's uuid. `body` is the JSON that store.h describes.
 *
 * minutes    As struct minute, with the latest age too. Triggers keep them, by way of the view
 *            `counted`. A record takes its body, its stacks and about 80 bytes.
 * uncounted  While it has a row, the records of an older version up to that id are in no minute.
 * slots      As struct slot.
 * rollups    As struct rollup, with times as offsets from the slot's start. rollups.c explains
 *            `place`.
 * identities Each distinct `fields` of the rollups. `age_millis` is the highest oldest_millis of
 *            the slots that have used it, so it is unused once every slot has a higher one.
 * contents, rollup_stacks
 *            The two parts of a content, apart so that totals are read without the stacks.
 * loose_contents
 *            The contents that no rollup names, and when to remove them.
 * sealed_seqs
 *            Ranges of the records that sealing has removed, with their latest age and minute.
 *            They keep their process listed, and make those records duplicates.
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
    "DROP TRIGGER remove_unused_outline;"
    "ALTER TABLE records ADD COLUMN dictionary INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE records ADD COLUMN parts INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE records ADD COLUMN stacks BLOB;"
    "CREATE TABLE dictionaries (id INTEGER PRIMARY KEY, records INTEGER NOT NULL);"
    "CREATE TABLE dictionary_parts ("
    "  dictionary INTEGER NOT NULL,"
    "  number INTEGER NOT NULL,"
    "  body BLOB NOT NULL,"
    "  UNIQUE (dictionary, number));"
    "CREATE TRIGGER release_dictionary AFTER DELETE ON records WHEN old.dictionary != 0"
    "  BEGIN UPDATE dictionaries SET records = records - 1 WHERE id = old.dictionary; END;"
    "CREATE TRIGGER remove_unused_dictionary AFTER UPDATE ON dictionaries WHEN new.records = 0"
    "  BEGIN DELETE FROM dictionary_parts WHERE dictionary = new.id;"
    "  DELETE FROM dictionaries WHERE id = new.id; END;"
    "CREATE TABLE minutes ("
    "  start_millis INTEGER PRIMARY KEY, changes, oldest_millis, newest_millis, bytes);"
    "CREATE TABLE uncounted (last_id);"
    "INSERT INTO uncounted SELECT id FROM records ORDER BY id DESC LIMIT 1;"
    "CREATE VIEW counted (minute, age_millis, size) AS SELECT 0, 0, 0;"
    "CREATE TRIGGER count_in_minute INSTEAD OF INSERT ON counted BEGIN"
    "  INSERT OR IGNORE INTO minutes VALUES (new.minute, 0, new.age_millis, 0, 0);"
    "  UPDATE minutes SET changes = changes + 1, bytes = bytes + new.size + 80,"
    "    oldest_millis = min(oldest_millis, new.age_millis),"
    "    newest_millis = max(newest_millis, new.age_millis) WHERE start_millis = new.minute; END;"
    "CREATE TRIGGER count_record AFTER INSERT ON records BEGIN INSERT INTO counted"
    "  VALUES (new.start_millis / 60000 * 60000, new.age_millis,"
    "  length(new.body) + ifnull(length(new.stacks), 0)); END;"
    "CREATE TRIGGER uncount_record AFTER DELETE ON records"
    "  WHEN NOT EXISTS (SELECT 1 FROM uncounted WHERE last_id >= old.id)"
    "  BEGIN UPDATE minutes SET bytes = bytes - length(old.body)"
    "    - ifnull(length(old.stacks), 0) - 80"
    "  WHERE start_millis = old.start_millis / 60000 * 60000; END;"
    "CREATE TABLE slots ("
    "  start_millis, level, changes, oldest_millis, generation, has_sealed, bytes,"
    "  PRIMARY KEY (start_millis, level)) WITHOUT ROWID;"
    "CREATE INDEX slots_by_age ON slots (oldest_millis);"
    "CREATE TABLE identities ("
    "  id INTEGER PRIMARY KEY, place, app_hash, process_hash, age_millis, fields);"
    "CREATE INDEX identities_by_app ON identities (app_hash, place);"
    "CREATE INDEX identities_by_process ON identities (process_hash, place);"
    "CREATE TABLE rollups ("
    "  level, start_millis, widest, place, content, type, kind, narrowest, identity,"
    "  first_offset, last_offset, records, digest, is_sealed,"
    "  PRIMARY KEY (level, start_millis, widest, place, content)) WITHOUT ROWID;"
    "CREATE TABLE contents (id INTEGER PRIMARY KEY, level, start_millis, content, bytes, totals);"
    "CREATE UNIQUE INDEX contents_by_name ON contents (level, start_millis, content);"
    "CREATE TABLE rollup_stacks (id INTEGER PRIMARY KEY, stacks);"
    "CREATE TABLE loose_contents (id INTEGER PRIMARY KEY, due_millis);"
    "CREATE INDEX loose_by_time ON loose_contents (due_millis);"
    "CREATE TRIGGER remove_content AFTER DELETE ON contents BEGIN"
    "  DELETE FROM rollup_stacks WHERE id = old.id;"
    "  DELETE FROM loose_contents WHERE id = old.id; END;"
    "CREATE TABLE sealed_seqs ("
    "  process INTEGER, first_seq, last_seq, age_millis, start_millis,"
    "  PRIMARY KEY (process, first_seq)) WITHOUT ROWID;"
    "CREATE INDEX sealed_by_age ON sealed_seqs (age_millis);"
    "CREATE TABLE latest_records (id INTEGER PRIMARY KEY, body BLOB NOT NULL);"
    "CREATE TABLE class_paths (digest INTEGER PRIMARY KEY, body BLOB NOT NULL);"
    "CREATE TABLE process_index ("
    "  process INTEGER PRIMARY KEY, last_period INTEGER, first_millis INTEGER, last_millis INTEGER,"
    "  first_arrival_millis INTEGER, last_arrival_millis INTEGER, class_path INTEGER,"
    "  service TEXT, app_id TEXT, identity BLOB, status BLOB, usage BLOB);"
    "INSERT INTO process_index (process) SELECT id FROM processes;"
    "CREATE INDEX processes_by_time ON process_index (last_period, first_millis);"
    "CREATE INDEX processes_by_service ON process_index (service, last_period, first_millis);"
    "CREATE INDEX processes_by_app ON process_index (app_id, last_period, first_millis);"
    "CREATE INDEX processes_by_class_path ON process_index (class_path);"
    "CREATE TRIGGER unindex_process AFTER DELETE ON processes BEGIN"
    "  DELETE FROM latest_records WHERE id BETWEEN 4 * old.id AND 4 * old.id + 3;"
    "  DELETE FROM process_index WHERE process = old.id; END;"
    "CREATE TRIGGER remove_unused_class_path AFTER DELETE ON process_index"
    "  WHEN NOT EXISTS (SELECT 1 FROM process_index WHERE class_path = old.class_path)"
    "  BEGIN DELETE FROM class_paths WHERE digest = old.class_path; END;"
    "DROP TRIGGER remove_empty_process;"
    "CREATE TRIGGER remove_empty_process AFTER DELETE ON series"
    "  WHEN NOT EXISTS (SELECT 1 FROM series WHERE process = old.process)"
    "  AND NOT EXISTS (SELECT 1 FROM sealed_seqs WHERE process = old.process)"
    "  BEGIN DELETE FROM processes WHERE id = old.process; END;"
    "CREATE TRIGGER remove_sealed_process AFTER DELETE ON sealed_seqs"
    "  WHEN NOT EXISTS (SELECT 1 FROM series WHERE process = old.process)"
    "  AND NOT EXISTS (SELECT 1 FROM sealed_seqs WHERE process = old.process)"
    "  BEGIN DELETE FROM processes WHERE id = old.process; END;",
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

bool schema_count_minutes(struct connection *connection)
{
    const int64_t last = connection_run(connection, "SELECT last_id FROM uncounted", "");
    if (last == 0)
        return false;
    const int64_t rest = connection_run(
        connection, "SELECT id FROM records WHERE id <= ?1 ORDER BY id DESC LIMIT 1 OFFSET 256",
        "i", last);
    connection_run(connection,
                   "INSERT INTO counted SELECT start_millis / 60000 * 60000, age_millis,"
                   " length(body) FROM records WHERE id > ?1 AND id <= ?2",
                   "ii", rest, last);
    connection_run(connection, "UPDATE uncounted SET last_id = ?1", "i", rest);
    connection_run(connection, "DELETE FROM uncounted WHERE last_id = 0", "");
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
