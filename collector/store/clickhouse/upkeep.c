#include "upkeep.h"

#include "schema.h"
#include "wire.h"

#include <inttypes.h>

#define ALIVE_SECONDS 12
#define TIMEOUT_SECONDS 5
#define COUNT_TIMEOUT_SECONDS 300
/* How long a replaced build lasts at least, and how often such builds are removed. */
#define GRACE_SECONDS 3600
/* What was written before this time, by the server's clock, has been swept. */
#define MARK_SWEPT "swept"

struct marks {
    struct upkeep *upkeep;
    int64_t now_seconds;
    int64_t counted;
    int64_t swept;
    uint64_t uncounted_days;
    int64_t next_day;
};

/* Runs the statement in `sql`, and empties that. */
static int run(const struct upkeep *upkeep, struct jp_buffer *sql, int timeout_seconds,
               struct jp_error *error)
{
    static const struct clickhouse_value settings[] = {
        {"async_insert", "0", false},
        {"allow_nondeterministic_mutations", "1", false},
        {"lightweight_deletes_sync", "0", false},
        {"timeout_overflow_mode", "throw", false},
        {0},
    };
    const struct clickhouse_statement statement = {
        .sql = sql->data, .settings = settings, .timeout_seconds = timeout_seconds};
    sql->size = 0;
    return sql->failed ? fail_for_memory(error) : clickhouse_run(upkeep->client, &statement, error);
}

static int set_mark(const struct upkeep *upkeep, const char *name, int64_t value,
                    struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(&sql, "INSERT INTO marks SELECT '%s', %" PRId64, name, value);
    return run(upkeep, &sql, TIMEOUT_SECONDS, error);
}

static int note_marks(void *context, struct wire_row *row, struct jp_error *error)
{
    struct marks *marks = context;
    marks->now_seconds = (int64_t)wire_number(row);
    marks->counted = (int64_t)wire_number(row);
    marks->swept = (int64_t)wire_number(row);
    marks->upkeep->peers_before = (int)wire_number(row);
    marks->upkeep->peers_after = (int)wire_number(row);
    return 0;
}

static int ask(struct marks *marks, const struct jp_buffer *sql, wire_visitor visit,
               struct jp_error *error)
{
    const struct clickhouse_statement statement = {.sql = sql->data,
                                                   .timeout_seconds = TIMEOUT_SECONDS};
    return sql->failed ? fail_for_memory(error)
                       : wire_select(marks->upkeep->client, &statement, visit, marks, error);
}

/* The marks "compactor N" and "compactor N left" hold the time when they were last set. */
static int announce(const struct upkeep *upkeep, const char *suffix, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(&sql, "INSERT INTO marks SELECT 'compactor %" PRIu64 "%s', toInt64(now())",
                     upkeep->collector, suffix);
    return run(upkeep, &sql, TIMEOUT_SECONDS, error);
}

void upkeep_leave(const struct upkeep *upkeep)
{
    struct jp_error ignored;
    (void)announce(upkeep, " left", &ignored);
}

static int read_marks(struct marks *marks, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(
        &sql,
        "WITH 'compactor %" PRIu64 "' AS own, startsWith(who, 'compactor ')"
        " AND NOT has_left AND top > toInt64(now()) - %d AS alive"
        " SELECT toInt64(now()), maxIf(top, who = '" MARK_COUNTED "'),"
        " maxIf(top, who = '" MARK_SWEPT "'), countIf(alive AND who < own),"
        " countIf(alive AND who > own) FROM (SELECT replaceOne(name, ' left', '') AS who,"
        " max(value) AS top, max(name != who) AS has_left FROM marks GROUP BY who)"
        " FORMAT RowBinary",
        marks->upkeep->collector, ALIVE_SECONDS);
    return ask(marks, &sql, note_marks, error);
}

static int note_next_day(void *context, struct wire_row *row, struct jp_error *error)
{
    struct marks *marks = context;
    marks->uncounted_days = wire_number(row);
    marks->next_day = (int64_t)wire_number(row);
    return 0;
}

/* A record that is counted twice only makes `changes` larger, which does no harm. */
static int count_next_day(struct marks *marks, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(&sql,
                     "SELECT count(), min(toInt64OrZero(partition) AS day) FROM system.parts"
                     " WHERE database = currentDatabase() AND table = 'records' AND active"
                     " AND day >= %" PRId64 " FORMAT RowBinary",
                     marks->counted);
    int result = ask(marks, &sql, note_next_day, error);
    if (result != 0)
        return result;
    if (marks->uncounted_days == 0)
        return set_mark(marks->upkeep, MARK_COUNTED, ALL_DAYS_COUNTED, error);
    sql.size = 0;
    jp_buffer_printf(&sql,
                     "INSERT INTO minutes (day, start_millis, changes, oldest_millis, arrival)"
                     " SELECT %" PRId64 ", start_millis - start_millis %% 60000 AS start, count(),"
                     " min(age_millis), max(arrival) FROM records"
                     " WHERE _partition_id = '%" PRId64 "' GROUP BY start",
                     marks->next_day, marks->next_day);
    result = run(marks->upkeep, &sql, COUNT_TIMEOUT_SECONDS, error);
    if (result == 0)
        result = set_mark(marks->upkeep, MARK_COUNTED, marks->next_day + 1, error);
    return result == 0 ? 1 : result;
}

/*
 * Removes builds that were replaced or never finished, and the contents that only they named.
 *
 * It keeps all that was written since the cutoff, an hour ago, and the build of each slot that
 * counted then, with their contents. That is every build that has counted since. A build under way
 * takes contents over only from one that counted at its survey, and writes its own after that. It
 * is refused unless it ends within half an hour of that survey. So no build that comes to count
 * names a row that goes here, however late or in whatever order the server runs these statements.
 *
 * It looks only at the slots that got a row since the last sweep. A build's contents can be older
 * than its row in `slots` by that half hour.
 */
static int sweep(const struct marks *marks, struct jp_error *error)
{
    const char *database = clickhouse_database(marks->upkeep->client);
    const int64_t cutoff = marks->now_seconds - GRACE_SECONDS;
    JP_AUTO_BUFFER struct jp_buffer touched = {0};
    JP_AUTO_BUFFER struct jp_buffer kept = {0};
    jp_buffer_printf(&touched,
                     "(level, start_millis) IN (SELECT level, start_millis FROM `%s`.slots"
                     " WHERE written >= %" PRId64 " UNION ALL SELECT DISTINCT level, start_millis"
                     " FROM `%s`.contents WHERE written >= %" PRId64 " - " SCHEMA_BUILD_SECONDS ")",
                     database, marks->swept, database, marks->swept);
    jp_buffer_printf(&kept,
                     "(written >= %" PRId64 " OR generation IN (SELECT"
                     " argMax(generation, (changes, generation)) FROM `%s`.slots"
                     " GROUP BY level, start_millis, if(written < %" PRId64 ", 0, generation)))",
                     cutoff, database, cutoff);
    if (touched.failed || kept.failed)
        return fail_for_memory(error);
    JP_AUTO_BUFFER struct jp_buffer sql = {0};
    jp_buffer_printf(&sql,
                     "DELETE FROM contents WHERE %s AND written < %" PRId64
                     " AND content NOT IN (SELECT content FROM `%s`.rollups WHERE %s AND %s)",
                     touched.data, cutoff, database, touched.data, kept.data);
    int result = run(marks->upkeep, &sql, 0, error);
    static const char *const tables[] = {"rollups", "slots"};
    for (size_t i = 0; i < JP_COUNT(tables) && result == 0; i++) {
        jp_buffer_printf(&sql, "DELETE FROM %s WHERE %s AND NOT %s", tables[i], touched.data,
                         kept.data);
        result = run(marks->upkeep, &sql, 0, error);
    }
    return result == 0 ? set_mark(marks->upkeep, MARK_SWEPT, cutoff, error) : result;
}

int upkeep_take_step(struct upkeep *upkeep, struct jp_error *error)
{
    struct marks marks = {.upkeep = upkeep};
    int result = announce(upkeep, "", error);
    if (result == 0)
        result = read_marks(&marks, error);
    if (result != 0)
        return result;
    if (marks.counted != ALL_DAYS_COUNTED)
        return count_next_day(&marks, error);
    return marks.swept < marks.now_seconds - 2 * GRACE_SECONDS ? sweep(&marks, error) : 0;
}
