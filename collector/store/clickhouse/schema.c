#include "schema.h"

#include "controls.h"
#include "processes.h"
#include "wire.h"

#include <stdio.h>
#include <string.h>

/*
 * Each table's comment holds its version, so that a table and its version appear in one step. A
 * released definition never changes: a new version adds statements that alter it, and a fixture
 * beside tests/integration/fixtures/clickhouse-v1.sql. Every statement can be repeated, so an
 * upgrade may be cut short, or run by several collectors at once.
 */
#define VERSION 2
#define MARK "jvmpulse store "
#define SYNCED "fsync_after_insert = 1, fsync_part_directory = 1"
#define DURABLE_1 SYNCED " COMMENT '" MARK "1'"
#define DURABLE_2 SYNCED " COMMENT '" MARK "2'"
/* In seconds, by the server's clock, so that the collectors' clocks do not matter. */
#define WRITTEN "written Int64 DEFAULT toUnixTimestamp(now()) CODEC(ZSTD(1))"
#define TIMEOUT_SECONDS 10

static const struct {
    const char *name;
    const char *definition;
} tables[] = {
    {"records", "CREATE TABLE IF NOT EXISTS records ("
                " writer UInt64 CODEC(ZSTD(1)),"
                " arrival UInt64 CODEC(Delta, ZSTD(1)),"
                " precedence UInt64 MATERIALIZED bitNot(arrival) CODEC(Delta, ZSTD(1)),"
                " type LowCardinality(String),"
                " kind LowCardinality(String),"
                " process String CODEC(ZSTD(1)),"
                " seq Int64 CODEC(Delta, ZSTD(1)),"
                " start_millis Int64 CODEC(Delta, ZSTD(1)),"
                " age_millis Int64 CODEC(Delta, ZSTD(1)),"
                " fields Map(String, String) CODEC(ZSTD(1)),"
                " pending Bool,"
                " body String CODEC(ZSTD(3)),"
                " encoding Int64 CODEC(ZSTD(1)),"
                " scope UInt64 CODEC(ZSTD(1)),"
                " outline String CODEC(ZSTD(1)),"
                " label_sets Array(Map(String, String)) CODEC(ZSTD(1)),"
                " stacks Array(Array(UInt64)) CODEC(ZSTD(1)),"
                " stems Array(Array(UInt64)) CODEC(LZ4),"
                " weights Array(Array(UInt64)) CODEC(LZ4),"
                " counts Array(Array(UInt64)) CODEC(ZSTD(1)),"
                " magnitude UInt64 MATERIALIZED toUInt64(least(9223372036854775807, arraySum("
                "x -> toUInt128(x), arrayConcat(arrayFlatten(weights), arrayFlatten(counts))))),"
                " INDEX by_start start_millis TYPE minmax GRANULARITY 1)"
                " ENGINE = ReplacingMergeTree(precedence)"
                " PARTITION BY intDiv(age_millis, 86400000) ORDER BY (type, kind, process, seq)"
                " SETTINGS index_granularity = 256, index_granularity_bytes = 2097152,"
                " min_compress_block_size = 1048576, " DURABLE_1},
    {"processes", "CREATE TABLE IF NOT EXISTS processes ("
                  " process String CODEC(ZSTD(1)),"
                  " landmark LowCardinality(String),"
                  " rank UInt64,"
                  " age_millis Int64,"
                  " body String CODEC(ZSTD(1)))"
                  " ENGINE = ReplacingMergeTree(rank) ORDER BY (process, landmark)"
                  " SETTINGS index_granularity = 256, " DURABLE_1},
    {"process_index", "CREATE TABLE IF NOT EXISTS process_index ("
                      " process String CODEC(ZSTD(1)),"
                      " state SimpleAggregateFunction(max, UInt8),"
                      " age_millis SimpleAggregateFunction(max, Int64),"
                      " first_millis SimpleAggregateFunction(min, Int64),"
                      " last_millis SimpleAggregateFunction(max, Int64),"
                      " first_arrival_millis SimpleAggregateFunction(min, Int64),"
                      " last_arrival_millis SimpleAggregateFunction(max, Int64),"
                      " service SimpleAggregateFunction(max, String),"
                      " host SimpleAggregateFunction(max, String),"
                      " app_id SimpleAggregateFunction(max, String),"
                      " role SimpleAggregateFunction(max, String),"
                      " executor SimpleAggregateFunction(max, String),"
                      " pod SimpleAggregateFunction(max, String),"
                      " container SimpleAggregateFunction(max, String),"
                      " labels SimpleAggregateFunction(max, String),"
                      " info SimpleAggregateFunction(max, String),"
                      " status SimpleAggregateFunction(max, String),"
                      " usage SimpleAggregateFunction(max, String))"
                      " ENGINE = AggregatingMergeTree ORDER BY process"
                      " SETTINGS index_granularity = 256, " DURABLE_2},
    {"dictionary_parts", "CREATE TABLE IF NOT EXISTS dictionary_parts ("
                         " day Int64, dictionary Int64, number Int64, part String)"
                         " ENGINE = ReplacingMergeTree"
                         " PARTITION BY day ORDER BY (dictionary, number)"
                         " SETTINGS index_granularity = 1024, " DURABLE_2},
    /* `arrival` makes each insert differ, or a replicated table would take some for retries. */
    {"minutes", "CREATE TABLE IF NOT EXISTS minutes ("
                " day Int64, start_millis Int64,"
                " changes SimpleAggregateFunction(sum, Int64),"
                " oldest_millis SimpleAggregateFunction(min, Int64),"
                " arrival SimpleAggregateFunction(max, UInt64))"
                " ENGINE = AggregatingMergeTree PARTITION BY day ORDER BY start_millis"
                " SETTINGS " DURABLE_2},
    {"slots", "CREATE TABLE IF NOT EXISTS slots ("
              " day Int64, level Int64, start_millis Int64, generation UInt64,"
              " changes Int64, oldest_millis Int64, surveyed Int64, " WRITTEN ","
              " CONSTRAINT built_in_time CHECK written < surveyed + " SCHEMA_BUILD_SECONDS ")"
              " ENGINE = ReplacingMergeTree"
              " PARTITION BY day ORDER BY (start_millis, level, generation)"
              " SETTINGS " DURABLE_2},
    {"rollups",
     "CREATE TABLE IF NOT EXISTS rollups ("
     " day Int64 CODEC(ZSTD(1)),"
     " level Int64 CODEC(ZSTD(1)),"
     " start_millis Int64 CODEC(ZSTD(1)),"
     " type LowCardinality(String),"
     " kind LowCardinality(String),"
     " content UInt64,"
     " generation UInt64 CODEC(ZSTD(1)),"
     " narrowest Int64 CODEC(ZSTD(1)),"
     " widest Int64 CODEC(ZSTD(1)),"
     " first_millis Int64 CODEC(ZSTD(1)),"
     " last_millis Int64 CODEC(ZSTD(1)),"
     " records Int64 CODEC(ZSTD(1)),"
     " digest UInt64,"
     " identity String CODEC(ZSTD(1)),"
     " pending Bool,"
     " service LowCardinality(String),"
     " appId LowCardinality(String),"
     " process String CODEC(ZSTD(1)), " WRITTEN ")"
     " ENGINE = ReplacingMergeTree PARTITION BY day"
     " PRIMARY KEY (level, widest, type, kind, start_millis) ORDER BY"
     " (level, widest, type, kind, start_millis, generation, process, content, narrowest)"
     " SETTINGS index_granularity = 1024, " DURABLE_2},
    {"contents", "CREATE TABLE IF NOT EXISTS contents ("
                 " day Int64 CODEC(ZSTD(1)),"
                 " level Int64 CODEC(ZSTD(1)),"
                 " start_millis Int64 CODEC(ZSTD(1)),"
                 " type LowCardinality(String),"
                 " kind LowCardinality(String),"
                 " content UInt64,"
                 " totals String CODEC(ZSTD(1)),"
                 " stacks String, " WRITTEN ","
                 " INDEX by_written written TYPE minmax GRANULARITY 64)"
                 " ENGINE = ReplacingMergeTree"
                 " PARTITION BY day ORDER BY (level, type, kind, start_millis, content)"
                 " SETTINGS index_granularity = 128, index_granularity_bytes = 262144, " DURABLE_2},
    {"marks", "CREATE TABLE IF NOT EXISTS marks (name String, value Int64)"
              " ENGINE = ReplacingMergeTree(value) ORDER BY name"
              " TTL toDateTime(value) + INTERVAL 1 DAY WHERE startsWith(name, 'compactor ')"
              " SETTINGS " DURABLE_2},
};

/* One step, after which a collector of version 1 refuses the database. */
static const char upgrade_records[] =
    "ALTER TABLE records"
    " ADD COLUMN IF NOT EXISTS dictionary Int64 CODEC(ZSTD(1)),"
    " ADD COLUMN IF NOT EXISTS parts Int64 CODEC(Delta, ZSTD(1)),"
    " ADD COLUMN IF NOT EXISTS head String CODEC(ZSTD(3)),"
    " ADD COLUMN IF NOT EXISTS packed String CODEC(NONE),"
    " DROP COLUMN IF EXISTS scope, DROP COLUMN IF EXISTS stacks, DROP COLUMN IF EXISTS stems,"
    " DROP COLUMN IF EXISTS magnitude, MODIFY COMMENT '" MARK "2'";

struct inventory {
    bool has_tables;
    bool has_old_dictionary;
    long versions[JP_COUNT(tables)]; /* 0 for a table that is missing. */
};

static int check_comment(const char *table, struct wire_text comment, long *out,
                         struct jp_error *error)
{
    char text[64];
    (void)snprintf(text, sizeof(text), "%.*s", (int)JP_MIN(comment.size, sizeof(text)),
                   comment.data);
    const bool is_ours = strncmp(text, MARK, strlen(MARK)) == 0;
    const long version = is_ours ? strtol(text + strlen(MARK), NULL, 10) : 0;
    if (version < 1)
        return jp_fail(error, -ENOTSUP,
                       "its table '%s' is another program's; choose another database", table);
    if (version > VERSION)
        return jp_fail(error, -ENOTSUP,
                       "a newer jvmpulse wrote it: it has version %ld, and jvmpulse " JP_VERSION
                       " reads up to version %d; upgrade, or choose another database",
                       version, VERSION);
    *out = version;
    return 0;
}

static int note_table(void *context, struct wire_row *row, struct jp_error *error)
{
    struct inventory *inventory = context;
    const struct wire_text name = wire_text(row);
    const struct wire_text comment = wire_text(row);
    if (row->cut)
        return 0;
    inventory->has_tables = true;
    inventory->has_old_dictionary |= wire_is(name, "dictionary") && wire_is(comment, MARK "1");
    for (size_t i = 0; i < JP_COUNT(tables); i++) {
        if (wire_is(name, tables[i].name))
            return check_comment(tables[i].name, comment, &inventory->versions[i], error);
    }
    return 0;
}

static int take_inventory(struct clickhouse *client, struct inventory *inventory,
                          struct jp_error *error)
{
    const struct clickhouse_statement statement = {
        .sql = "SELECT name, comment FROM system.tables WHERE database = {name:String}"
               " FORMAT RowBinary",
        .parameters =
            (struct clickhouse_value[]){{"name", clickhouse_database(client), false}, {0}},
        .timeout_seconds = TIMEOUT_SECONDS,
        .without_database = true,
    };
    return wire_select(client, &statement, note_table, inventory, error);
}

static int create_database(struct clickhouse *client, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(&sql, "CREATE DATABASE IF NOT EXISTS `%s`", clickhouse_database(client));
    const struct clickhouse_statement statement = {.sql = sql.data, .without_database = true};
    return sql.failed ? fail_for_memory(error) : clickhouse_run(client, &statement, error);
}

/* A user who may not create databases can still be given one. */
static bool has_database(struct clickhouse *client)
{
    struct jp_error ignored;
    const struct clickhouse_statement statement = {.sql = "SELECT 1 FROM system.one WHERE 0"};
    return clickhouse_run(client, &statement, &ignored) == 0;
}

/* It does not wait while the server rewrites parts. */
static int define(struct clickhouse *client, const char *sql, struct jp_error *error)
{
    const struct clickhouse_statement statement = {
        .sql = sql, .settings = (struct clickhouse_value[]){{"alter_sync", "0", false}, {0}}};
    return clickhouse_run(client, &statement, error);
}

/* It only repeated what the records' bodies hold. Version 1 did not ask for the right to drop. */
static int remove_old_dictionary(struct clickhouse *client, struct jp_error *error)
{
    const int result = define(client, "DROP TABLE IF EXISTS dictionary", error);
    return result != 0 ? define(client, "ALTER TABLE dictionary DELETE WHERE 1", error) : 0;
}

int clickhouse_schema_prepare(struct clickhouse *client, struct jp_error *error)
{
    struct inventory inventory = {0};
    int result = clickhouse_check_version(client, error);
    if (result == 0)
        result = take_inventory(client, &inventory, error);
    if (result == 0 && !inventory.has_tables) {
        result = create_database(client, error);
        if (result != 0 && clickhouse_last_code() != 0 && has_database(client))
            result = 0;
    }
    for (size_t i = 0; i < JP_COUNT(tables) && result == 0; i++) {
        if (inventory.versions[i] == 0)
            result = define(client, tables[i].definition, error);
    }
    if (result == 0 && inventory.versions[0] < 2)
        result = define(client, upgrade_records, error);
    if (result == 0 && inventory.has_old_dictionary)
        result = remove_old_dictionary(client, error);
    if (result == 0)
        result = process_index_prepare(client, error);
    return result == 0 ? clickhouse_controls_create(client, error) : result;
}
