#include "trim.h"

#include "jvmpulse/clock.h"

/* Batches wait for as long as a step takes. */
#define STEP_NANOS (50 * JP_NANOS_PER_MILLI)

/* Returns 0 if no record was made before that time. */
static int64_t find_oldest(struct connection *connection, int64_t before_millis)
{
    return connection_run(
        connection, "SELECT id FROM records WHERE age_millis < ?1 ORDER BY age_millis LIMIT 1", "i",
        before_millis);
}

static bool remove_oldest(struct connection *connection, int64_t before_millis)
{
    const int64_t id = find_oldest(connection, before_millis);
    if (id != 0)
        connection_run(connection, "DELETE FROM records WHERE id = ?1", "i", id);
    return id != 0 && connection->result == 0;
}

struct trim_step trim_records(struct connection *connection, int64_t oldest_millis,
                              int64_t max_bytes, uint64_t max_records)
{
    struct trim_step step = {0};
    if (find_oldest(connection, oldest_millis) == 0 &&
        connection_used_bytes(connection) <= max_bytes)
        return step;

    connection_execute(connection, "BEGIN IMMEDIATE");
    const int64_t deadline = jp_monotonic_nanos() + STEP_NANOS;
    while (!step.unfinished) {
        if (remove_oldest(connection, oldest_millis))
            step.removed_for_age++;
        else if (connection_used_bytes(connection) > max_bytes &&
                 remove_oldest(connection, INT64_MAX))
            step.removed_for_size++;
        else
            break;
        step.unfinished = jp_monotonic_nanos() > deadline ||
                          step.removed_for_age + step.removed_for_size >= max_records;
    }
    connection_execute(connection, "PRAGMA incremental_vacuum; COMMIT");
    return connection->result == 0 ? step : (struct trim_step){0};
}

/* False if a reader was in the way. */
static bool checkpoint(struct connection *connection)
{
    return connection_run(connection, "PRAGMA wal_checkpoint(TRUNCATE)", "") == 0;
}

void trim_log(struct connection *connection)
{
    if (!checkpoint(connection) ||
        connection_file_bytes(connection) <= connection_database_bytes(connection))
        return;
    /*
     * Space was claimed for a batch that was never committed. SQLite shortens a file only when it
     * vacuums a free page, so this makes some.
     */
    connection_execute(connection,
                       "BEGIN IMMEDIATE;"
                       "INSERT INTO processes (uuid, summary) VALUES (x'', zeroblob(16384));"
                       "DELETE FROM processes WHERE uuid = x'';"
                       "PRAGMA incremental_vacuum; COMMIT");
    checkpoint(connection);
}
