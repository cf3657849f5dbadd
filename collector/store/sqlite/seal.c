#include "seal.h"

#include "jvmpulse/clock.h"
#include "rollups.h"
#include "schema.h"

/*
 * How the resolutions below the days share what those leave. Raw gets half: with the default limit
 * that is some hours of 100 busy JVMs.
 */
static const int64_t shares[RESOLUTION_DAYS] = {4, 1, 1, 1, 1};

/* The piece that is the slot of this level around a time. */
static struct victim piece_at(int resolution, int level, int64_t millis)
{
    const int64_t span = rollup_levels[level].span_millis;
    return (struct victim){resolution, millis / span * span, (millis / span + 1) * span};
}

static bool has_ended(struct victim victim)
{
    return victim.end_millis <= jp_epoch_millis();
}

/* Takes the row's time, if there is a row, to the slot that holds it. */
static bool take_victim(struct connection *writer, sqlite3_stmt *row, int resolution,
                        struct victim *out)
{
    if (!connection_step(writer, row))
        return false;
    *out =
        piece_at(resolution, JP_MIN(resolution, ROLLUP_LEVELS - 1), sqlite3_column_int64(row, 0));
    return true;
}

/* By age, so that a sender whose clock is ahead does not get to keep its records. */
bool seal_oldest_minute(struct connection *writer, struct victim *out)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        writer, "SELECT start_millis FROM records ORDER BY age_millis LIMIT 1", "");
    return take_victim(writer, row, RESOLUTION_RAW, out);
}

bool seal_oldest_ended(struct connection *writer, struct victim *out)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        writer, "SELECT start_millis FROM minutes ORDER BY start_millis LIMIT 1", "");
    if (!take_victim(writer, row, RESOLUTION_DAYS, out))
        return false;
    for (int level = ROLLUP_LEVELS - 2; level >= 0 && !has_ended(*out); level--)
        *out = piece_at(RESOLUTION_DAYS, level, sqlite3_column_int64(row, 0));
    return has_ended(*out);
}

static bool find_oldest(struct connection *writer, int resolution, int64_t oldest_millis,
                        struct victim *out)
{
    if (resolution == RESOLUTION_DAYS)
        return seal_oldest_ended(writer, out);
    if (resolution == RESOLUTION_RAW)
        return seal_oldest_minute(writer, out);
    /* The slot that retention has reached cannot be built, so the search starts after it. */
    AUTO_RESET sqlite3_stmt *row = connection_query(
        writer,
        "SELECT start_millis FROM slots WHERE start_millis >= ?1 AND level = ?2"
        " AND bytes > 0 ORDER BY start_millis LIMIT 1",
        "ii", oldest_millis > 0 ? piece_at(resolution, resolution, oldest_millis).end_millis : 0,
        (int64_t)resolution - 1);
    return take_victim(writer, row, resolution, out);
}

static int64_t count_bytes(struct connection *writer, int resolution, int64_t from, int64_t to)
{
    if (resolution == RESOLUTION_RAW)
        return connection_run(
            writer, "SELECT sum(bytes) FROM minutes WHERE start_millis >= ?1 AND start_millis < ?2",
            "ii", from, to);
    return connection_run(writer,
                          "SELECT sum(bytes) FROM slots"
                          " WHERE start_millis >= ?1 AND start_millis < ?2 AND level = ?3",
                          "iii", from, to, (int64_t)resolution - 1);
}

/*
 * A resolution has nothing to give while its oldest piece has finer data inside, which would go
 * with it whatever its own share. A day that retention has reached can no longer be sealed, and so
 * goes as it is.
 */
static bool find_piece(struct connection *writer, int resolution, int64_t oldest_millis,
                       unsigned stuck, struct victim *out)
{
    if ((stuck >> resolution & 1) || !find_oldest(writer, resolution, oldest_millis, out))
        return false;
    const int64_t start = out->start_millis;
    for (int finer = 0; finer < resolution && start >= oldest_millis; finer++) {
        if (count_bytes(writer, finer, start, out->end_millis) > 0)
            return false;
    }
    return resolution == RESOLUTION_RAW || has_ended(*out);
}

/*
 * About what the lists of minutes and processes take, which stay for as long as their days do. A
 * process's labels are in its summary, and again in its index and its latest records.
 */
static int64_t estimate_lists(struct connection *writer)
{
    return connection_run(writer,
                          "SELECT (SELECT count(*) FROM minutes) * 100"
                          " + (SELECT count(*) FROM sealed_seqs) * 50"
                          " + (SELECT count(*) FROM processes) * (SELECT 2048 + 4"
                          " * avg(length(summary)) FROM (SELECT summary FROM processes LIMIT 16))",
                          "");
}

bool seal_choose(struct connection *writer, int64_t oldest_millis, unsigned stuck,
                 struct victim *out)
{
    const int64_t used = connection_used_bytes(writer);
    const int64_t days =
        count_bytes(writer, RESOLUTION_DAYS, 0, INT64_MAX) + estimate_lists(writer);
    if (days > used / 2 && find_piece(writer, RESOLUTION_DAYS, oldest_millis, stuck, out))
        return true;
    int64_t excess[RESOLUTION_DAYS];
    int64_t rollups = days;
    for (int i = 0; i < RESOLUTION_DAYS; i++) {
        const int64_t bytes = count_bytes(writer, i, 0, INT64_MAX);
        rollups += i == RESOLUTION_RAW ? 0 : bytes;
        excess[i] = bytes / shares[i];
    }
    /*
     * A minute does not count the dictionaries of its records, which for brief processes are most
     * of their size. So raw is at least all the rest, less an allowance for half-filled pages.
     */
    excess[RESOLUTION_RAW] =
        JP_MAX(excess[RESOLUTION_RAW], (used - rollups - (rollups / 4)) / shares[RESOLUTION_RAW]);
    for (int tries = 0; tries < RESOLUTION_DAYS; tries++) {
        int most = 0;
        for (int i = 1; i < RESOLUTION_DAYS; i++)
            most = excess[i] > excess[most] ? i : most;
        /* While raw is far below its share, what is oldest must go, and not what is newest. */
        if (find_piece(writer, most, oldest_millis, stuck, out) &&
            (has_ended(*out) || excess[most] * shares[most] > used / 4))
            return true;
        excess[most] = -1;
    }
    return false;
}

enum seal_state seal_check(struct connection *writer, int64_t oldest_millis, struct victim victim)
{
    if (victim.resolution == RESOLUTION_DAYS)
        return SEAL_READY;
    const int64_t start = victim.start_millis;
    const int64_t level = victim.resolution;
    const int64_t changes =
        connection_run(writer,
                       "SELECT sum(changes) * (min(oldest_millis) >= ?3) FROM minutes"
                       " WHERE start_millis >= ?1 AND start_millis < ?2",
                       "iii", start, victim.end_millis, oldest_millis);
    if (changes == 0 || !has_ended(victim))
        return SEAL_IMPOSSIBLE;
    if (connection_run(writer, "SELECT changes FROM slots WHERE start_millis = ?1 AND level = ?2",
                       "ii", start, level) != changes)
        return SEAL_NEEDS_BUILD;
    /* Records that left no rollup gain nothing from a seal, and need not all go at once. */
    const bool gains =
        level > 0 || connection_run(writer,
                                    "SELECT 1 FROM rollups WHERE level = 0"
                                    " AND start_millis = ?1 AND NOT is_sealed LIMIT 1",
                                    "i", start);
    return gains ? SEAL_READY : SEAL_IMPOSSIBLE;
}

/* Consecutive records of a process, with the latest of their ages' starts. */
struct seq_range {
    int64_t process;
    int64_t first;
    int64_t last;
    int64_t age_millis;
};

/* Joins the range with the stored ones that touch it. None overlaps it: those were duplicates. */
static void keep_range(struct connection *writer, const struct seq_range *range, int64_t minute)
{
    connection_run(writer,
                   "INSERT OR REPLACE INTO sealed_seqs"
                   " SELECT ?1, min(first_seq), max(last_seq), max(age_millis), max(start_millis)"
                   " FROM (SELECT * FROM (SELECT * FROM sealed_seqs WHERE process = ?1"
                   "    AND first_seq < ?2 ORDER BY first_seq DESC LIMIT 1) WHERE last_seq = ?2 - 1"
                   "  UNION ALL SELECT * FROM sealed_seqs WHERE process = ?1 AND first_seq = ?3 + 1"
                   "  UNION ALL SELECT ?1, ?2, ?3, ?4, ?5)",
                   "iiiii", range->process, range->first, range->last, range->age_millis, minute);
    connection_run(writer, "DELETE FROM sealed_seqs WHERE process = ?1 AND first_seq = ?2 + 1",
                   "ii", range->process, range->last);
}

#define RECORDS_OF_MINUTE                                    \
    " FROM series s CROSS JOIN records r ON r.series = s.id" \
    " WHERE s.period = ?1 AND r.start_millis >= ?2 AND r.start_millis < ?2 + 60000"

static int64_t remove_minute(struct connection *writer, int64_t minute)
{
    const int64_t period = minute / SCHEMA_PERIOD_MILLIS;
    AUTO_RESET sqlite3_stmt *row = connection_query(
        writer, "SELECT r.process, r.seq, r.age_millis" RECORDS_OF_MINUTE " ORDER BY 1, 2", "ii",
        period, minute);
    struct seq_range range = {0};
    int64_t count = 0;
    for (; connection_step(writer, row); count++) {
        const int64_t process = sqlite3_column_int64(row, 0);
        const int64_t seq = sqlite3_column_int64(row, 1);
        if (process != range.process || seq - 1 != range.last) {
            if (count > 0)
                keep_range(writer, &range, minute);
            range = (struct seq_range){.process = process, .first = seq};
        }
        range.last = seq;
        range.age_millis = JP_MAX(range.age_millis, sqlite3_column_int64(row, 2));
    }
    if (count > 0)
        keep_range(writer, &range, minute);
    connection_run(writer, "DELETE FROM records WHERE id IN (SELECT r.id" RECORDS_OF_MINUTE ")",
                   "ii", period, minute);
    return count;
}

static int64_t remove_raw(struct connection *writer, int64_t from, int64_t to)
{
    int64_t count = 0;
    for (int64_t minute = from; minute < to; minute += ROLLUP_MINUTE_MILLIS) {
        if (count_bytes(writer, RESOLUTION_RAW, minute, minute + 1) > 0)
            count += remove_minute(writer, minute);
    }
    return count;
}

/* Removes the rollups of the levels below this one. */
static void remove_finer(struct connection *writer, int64_t level, int64_t from, int64_t to)
{
    AUTO_RESET sqlite3_stmt *row =
        connection_query(writer,
                         "SELECT level, start_millis FROM slots WHERE start_millis >= ?1"
                         " AND start_millis < ?2 AND level < ?3 AND bytes > 0",
                         "iii", from, to, level);
    while (connection_step(writer, row))
        rollups_remove(writer, sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), 0);
    connection_run(writer,
                   "UPDATE slots SET bytes = 0, has_sealed = 0 WHERE start_millis >= ?1"
                   " AND start_millis < ?2 AND level < ?3 AND bytes > 0",
                   "iii", from, to, level);
}

void seal_forget_identities(struct connection *writer)
{
    connection_execute(writer,
                       "DELETE FROM identities"
                       " WHERE ifnull(age_millis < (SELECT min(oldest_millis) FROM slots), 1)");
}

int64_t seal_apply(struct connection *writer, struct victim victim)
{
    const int64_t level = victim.resolution;
    const int64_t from = victim.start_millis;
    const int64_t to = victim.end_millis;
    const int64_t removed = remove_raw(writer, from, to);
    if (victim.resolution == RESOLUTION_DAYS) {
        /* It is the oldest, so all that is earlier than its end belongs to it. */
        remove_finer(writer, level, 0, to);
        connection_run(writer, "DELETE FROM slots WHERE start_millis < ?1", "i", to);
        connection_run(writer, "DELETE FROM minutes WHERE start_millis < ?1", "i", to);
        connection_run(writer, "DELETE FROM sealed_seqs WHERE start_millis < ?1", "i", to);
        seal_forget_identities(writer);
        return removed;
    }
    remove_finer(writer, level, from, to);
    connection_run(writer,
                   "UPDATE rollups SET is_sealed = 1 WHERE level = ?1 AND start_millis = ?2", "ii",
                   level, from);
    connection_run(writer,
                   "UPDATE slots SET has_sealed = bytes > 0 WHERE level = ?1 AND start_millis = ?2",
                   "ii", level, from);
    return removed;
}
