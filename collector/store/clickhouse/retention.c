#include "retention.h"

#include "select.h"
#include "wire.h"

#include <inttypes.h>
#include <stdio.h>

#define TIMEOUT_SECONDS 5

struct oldest_day {
    struct retention_step *step;
    int64_t day;
    uint64_t records;
    bool exists;
};

static int note_oldest(void *context, struct wire_row *row, struct jp_error *error)
{
    struct oldest_day *oldest = context;
    oldest->step->disk_bytes = wire_number(row);
    oldest->exists = wire_number(row) > 0;
    oldest->day = (int64_t)wire_number(row);
    oldest->records = wire_number(row);
    return 0;
}

static int find_oldest(struct clickhouse *client, struct oldest_day *oldest, struct jp_error *error)
{
    const struct clickhouse_statement statement = {
        .sql = "SELECT sum(bytes), countIf(dated), minIf(day, dated), argMinIf(kept, day, dated)"
               " FROM (SELECT table IN ('slots', 'rollups', 'contents', 'minutes', 'records',"
               " 'dictionary_parts') AS dated,"
               " toInt64OrZero(partition) AS day, sum(bytes_on_disk) AS bytes,"
               " sumIf(rows, table = 'records') AS kept FROM system.parts"
               " WHERE database = currentDatabase() AND active GROUP BY dated, day)"
               " FORMAT RowBinary",
        .timeout_seconds = TIMEOUT_SECONDS,
    };
    return wire_select(client, &statement, note_oldest, oldest, error);
}

static int alter(struct clickhouse *client, const char *sql, struct jp_error *error)
{
    const struct clickhouse_statement statement = {
        .sql = sql,
        .settings = (struct clickhouse_value[]){{"max_partition_size_to_drop", "0", false},
                                                {"allow_nondeterministic_mutations", "1", false},
                                                {0}},
    };
    return clickhouse_run(client, &statement, error);
}

static int drop_day(struct clickhouse *client, const char *table, int64_t day,
                    struct jp_error *error)
{
    char sql[128];
    (void)snprintf(sql, sizeof(sql), "ALTER TABLE %s DROP PARTITION %" PRId64, table, day);
    return alter(client, sql, error);
}

/* A process that still reports keeps its old landmarks, so its tables have no days to drop. */
static int forget_processes(struct clickhouse *client, const char *table, int64_t day,
                            struct jp_error *error)
{
    char sql[512];
    (void)snprintf(sql, sizeof(sql),
                   "ALTER TABLE %s DELETE WHERE process IN (SELECT process FROM"
                   " `%s`.%s GROUP BY process HAVING max(age_millis) < %" PRId64 ")",
                   table, clickhouse_database(client), table, (day + 1) * PARTITION_MILLIS);
    return alter(client, sql, error);
}

int retention_take_step(struct clickhouse *client, int64_t oldest_millis,
                        struct retention_step *out, struct jp_error *error)
{
    *out = (struct retention_step){0};
    struct oldest_day oldest = {.step = out};
    int result = find_oldest(client, &oldest, error);
    if (result != 0 || !oldest.exists || oldest.day >= oldest_millis / PARTITION_MILLIS)
        return result;
    /* Each table goes before those that its rows refer to. */
    static const char *const dated[] = {"slots",   "rollups", "contents",
                                        "minutes", "records", "dictionary_parts"};
    result = forget_processes(client, "processes", oldest.day, error);
    if (result == 0)
        result = forget_processes(client, "process_index", oldest.day, error);
    for (size_t i = 0; i < JP_COUNT(dated) && result == 0; i++)
        result = drop_day(client, dated[i], oldest.day, error);
    if (result != 0)
        return result;
    out->removed_records = oldest.records;
    return 1;
}
