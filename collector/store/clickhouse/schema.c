#include "schema.h"

#include "controls.h"
#include "wire.h"

#include <stdio.h>
#include <string.h>

/*
 * Each table's comment holds its version, so that a table and its version appear in one step. A
 * released definition never changes: a new version adds statements that alter it, and a fixture
 * beside tests/integration/fixtures/clickhouse-v1.sql.
 */
#define VERSION 1
#define MARK "jvmpulse store "
#define DURABLE "fsync_after_insert = 1, fsync_part_directory = 1 COMMENT '" MARK "1'"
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
                " min_compress_block_size = 1048576, " DURABLE},
    {"dictionary", "CREATE TABLE IF NOT EXISTS dictionary ("
                   " scope UInt64 CODEC(ZSTD(1)),"
                   " hour Int64 CODEC(ZSTD(1)),"
                   " sort UInt8,"
                   " id UInt64 CODEC(NONE),"
                   " content String CODEC(ZSTD(1)))"
                   " ENGINE = ReplacingMergeTree PARTITION BY intDiv(hour, 24)"
                   " PRIMARY KEY (scope, hour, sort) ORDER BY (scope, hour, sort, content)"
                   " SETTINGS " DURABLE},
    {"processes", "CREATE TABLE IF NOT EXISTS processes ("
                  " process String CODEC(ZSTD(1)),"
                  " landmark LowCardinality(String),"
                  " rank UInt64,"
                  " age_millis Int64,"
                  " body String CODEC(ZSTD(1)))"
                  " ENGINE = ReplacingMergeTree(rank) ORDER BY (process, landmark)"
                  " SETTINGS index_granularity = 256, " DURABLE},
};

struct inventory {
    bool has_tables;
    bool found[JP_COUNT(tables)];
};

static int check_comment(const char *table, struct wire_text comment, struct jp_error *error)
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
    return 0;
}

static int note_table(void *context, struct wire_row *row, struct jp_error *error)
{
    struct inventory *inventory = context;
    const struct wire_text name = wire_text(row);
    const struct wire_text comment = wire_text(row);
    for (size_t i = 0; i < JP_COUNT(tables) && !row->cut; i++) {
        inventory->has_tables = true;
        if (name.size == strlen(tables[i].name) &&
            memcmp(name.data, tables[i].name, name.size) == 0) {
            inventory->found[i] = true;
            return check_comment(tables[i].name, comment, error);
        }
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
        const struct clickhouse_statement statement = {.sql = tables[i].definition};
        if (!inventory.found[i])
            result = clickhouse_run(client, &statement, error);
    }
    return result == 0 ? clickhouse_controls_create(client, error) : result;
}
