/*
 * All work is done in steps. A step is one transaction, which is short because batches wait for it,
 * and which leaves a consistent store.
 *
 * The size limit has two marks. Above the lower one the regular trim seals slots, which loses
 * nothing but detail. Senders make room only above the upper one, the limit itself, so they seldom
 * have to wait for the compactor. Only there are records removed that no rollup holds.
 */
#include "trim.h"

#include "jvmpulse/clock.h"
#include "processes.h"
#include "rollup/compactor.h"
#include "rollups.h"
#include "schema.h"
#include "seal.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define STEP_NANOS (50 * JP_NANOS_PER_MILLI)
/* The most pages that a step gives back to the file system. */
#define STEP_PAGES 2048
/* On a full disk, a step removes this many rows, or as many fewer as it has room for. */
#define CRAMPED_STEP_ROWS 256
#define PAGES_PER_ROW (STEP_PAGES / CRAMPED_STEP_ROWS)
/* The lower mark is this fraction of the limit below it. */
#define HEADROOM_DIVISOR 32
/* The fraction of the store that goes without a seal before the shares are compared again. */
#define DROP_DIVISOR 32
#define DAY_MILLIS (24 * SCHEMA_PERIOD_MILLIS)

/* What the steps of one call share. */
struct trim {
    struct database *database;
    struct compactor *compactor;
    struct trim_counts *removed;
    int64_t target_bytes;
    bool is_over_target; /* Even though all that has expired is gone. */
    /* Of the latest step. */
    bool made_room;
    bool needs_build;
    struct victim victim;
    /* For each level, the start of the latest slot that was built for its seal, or -1. */
    int64_t built_millis[ROLLUP_LEVELS];
};

struct step {
    struct trim *trim;
    struct connection *writer;
    int64_t oldest_millis;
    int64_t deadline_nanos;
    int64_t max_rows;
    bool may_seal;
    int64_t rows;
    bool unfinished;
    uint64_t removed_for_age;
    uint64_t removed_for_size;
};

typedef void (*step_work)(struct step *step);

/* Counts one row's change. */
static bool did_row(struct step *step)
{
    step->rows++;
    step->unfinished = step->rows >= step->max_rows || jp_monotonic_nanos() > step->deadline_nanos;
    return step->writer->result == 0;
}

static bool remove_by_id(struct step *step, const char *sql, int64_t id)
{
    if (id == 0)
        return false;
    connection_run(step->writer, sql, "i", id);
    return did_row(step);
}

static bool remove_loose_content(struct step *step, int64_t due_millis)
{
    return remove_by_id(
        step, "DELETE FROM contents WHERE id = ?1",
        connection_run(step->writer, "SELECT id FROM loose_contents WHERE due_millis <= ?1 LIMIT 1",
                       "i", due_millis));
}

static bool remove_record(struct step *step, int64_t id)
{
    return remove_by_id(step, "DELETE FROM records WHERE id = ?1", id);
}

static bool expire_slot(struct step *step)
{
    AUTO_RESET sqlite3_stmt *row = connection_query(
        step->writer,
        "SELECT level, start_millis FROM slots WHERE oldest_millis < ?1 ORDER BY oldest_millis",
        "i", step->oldest_millis);
    if (!connection_step(step->writer, row))
        return false;
    const int64_t level = sqlite3_column_int64(row, 0);
    const int64_t start = sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    rollups_remove(step->writer, level, start, 0);
    connection_run(step->writer, "DELETE FROM slots WHERE level = ?1 AND start_millis = ?2", "ii",
                   level, start);
    return did_row(step);
}

static bool expire_record(struct step *step)
{
    const int64_t id = connection_run(
        step->writer, "SELECT id FROM records WHERE age_millis < ?1 ORDER BY age_millis LIMIT 1",
        "i", step->oldest_millis);
    step->removed_for_age += id != 0;
    return remove_record(step, id);
}

static bool expire_seqs(struct step *step)
{
    const int64_t process = connection_run(
        step->writer, "SELECT process FROM sealed_seqs WHERE age_millis < ?1 LIMIT 1", "i",
        step->oldest_millis);
    if (process == 0)
        return false;
    connection_run(step->writer, "DELETE FROM sealed_seqs WHERE process = ?1 AND +age_millis < ?2",
                   "ii", process, step->oldest_millis);
    return did_row(step);
}

/*
 * Slots go before records, so that no slot is ever current with more than its minutes hold, even if
 * the collector is started again with a longer retention.
 */
static void expire(struct step *step)
{
    while (!step->unfinished && expire_slot(step))
        continue;
    if (step->rows > 0)
        seal_forget_identities(step->writer);
    while (!step->unfinished && (remove_loose_content(step, jp_epoch_millis()) ||
                                 expire_record(step) || expire_seqs(step)))
        continue;
    if (step->unfinished)
        return;
    /*
     * For a day, a minute still tells the compactor that the slots around it have lost records. One
     * that a wrong clock has put in the future is in no slot yet.
     */
    connection_run(step->writer,
                   "DELETE FROM minutes WHERE start_millis < ?1 AND newest_millis < ?1", "i",
                   step->oldest_millis - DAY_MILLIS);
    connection_run(step->writer,
                   "DELETE FROM minutes WHERE start_millis > ?1 AND newest_millis < ?2", "ii",
                   jp_epoch_millis(), step->oldest_millis);
    step->trim->is_over_target = connection_used_bytes(step->writer) > step->trim->target_bytes;
    while (!step->unfinished && schema_count_minutes(step->writer) && did_row(step))
        continue;
}

static bool is_over_limit(struct step *step)
{
    return connection_used_bytes(step->writer) > database_max_bytes(step->trim->database);
}

/*
 * Removes records of the oldest minute without a seal. False if it removed none. It stops after a
 * small part of the store, since by then it may be another resolution's turn.
 */
static bool drop_records(struct step *step)
{
    struct victim victim;
    if (!is_over_limit(step) || !seal_oldest_minute(step->writer, &victim))
        return false;
    const int64_t used = connection_used_bytes(step->writer);
    const int64_t goal =
        JP_MAX(database_max_bytes(step->trim->database), used - (used / DROP_DIVISOR));
    /* Rollups that hold them must be built again, or a record sent again would count twice. */
    connection_run(
        step->writer,
        "UPDATE minutes SET changes = changes + 1 WHERE start_millis = ?1 AND EXISTS"
        " (SELECT 1 FROM rollups WHERE level = 0 AND start_millis = ?1 AND NOT is_sealed)",
        "i", victim.start_millis);
    while (!step->unfinished && connection_used_bytes(step->writer) > goal &&
           remove_record(step, connection_run(step->writer,
                                              "SELECT id * (start_millis / 60000 = ?1 / 60000)"
                                              " FROM records ORDER BY age_millis LIMIT 1",
                                              "i", victim.start_millis)))
        step->removed_for_size++;
    return true;
}

static bool give_up(struct step *step, struct victim victim)
{
    const int64_t records = seal_apply(step->writer, victim);
    step->removed_for_size += (uint64_t)records;
    step->rows += records;
    return did_row(step);
}

/* Gives up one piece. False if it cannot, or not before a slot is built. */
static bool free_piece(struct step *step)
{
    /* Until the minutes are counted, there are no rollups, and only raw records can go. */
    if (connection_run(step->writer, "SELECT 1 FROM uncounted", ""))
        return drop_records(step);
    if (!step->may_seal && drop_records(step))
        return true;
    struct trim *trim = step->trim;
    struct victim *victim = &trim->victim;
    for (unsigned stuck = 0; seal_choose(step->writer, step->oldest_millis, stuck, victim);
         stuck |= 1U << victim->resolution) {
        const enum seal_state state = seal_check(step->writer, step->oldest_millis, *victim);
        if (state == SEAL_READY)
            return give_up(step, *victim);
        trim->needs_build = state == SEAL_NEEDS_BUILD && trim->compactor &&
                            trim->built_millis[victim->resolution] != victim->start_millis;
        if (trim->needs_build)
            return false;
        if (victim->resolution == RESOLUTION_RAW)
            return drop_records(step);
    }
    if (is_over_limit(step) && seal_oldest_ended(step->writer, victim))
        return give_up(step, *victim);
    return drop_records(step);
}

static void shrink(struct step *step)
{
    step->trim->made_room = step->trim->needs_build = false;
    while (!step->unfinished && connection_used_bytes(step->writer) > step->trim->target_bytes &&
           (remove_loose_content(step, INT64_MAX) || free_piece(step)))
        step->trim->made_room = true;
}

/* Returns whether the database shrank. */
static bool vacuum(struct step *step)
{
    char sql[64];
    (void)snprintf(sql, sizeof(sql), "PRAGMA incremental_vacuum(%" PRId64 ")",
                   JP_MIN(step->max_rows, CRAMPED_STEP_ROWS) * PAGES_PER_ROW);
    const int64_t before = connection_database_bytes(step->writer);
    connection_execute(step->writer, sql);
    const int64_t after = connection_database_bytes(step->writer);
    step->unfinished |= after < before && after > connection_used_bytes(step->writer);
    return after < before;
}

static int try_step(struct trim *trim, step_work work, int64_t max_rows, bool may_seal,
                    struct jp_error *error)
{
    struct database *database = trim->database;
    struct step step = {
        .trim = trim,
        .writer = &database->writer,
        .oldest_millis = database_oldest_millis(database),
        .deadline_nanos = jp_monotonic_nanos() + STEP_NANOS,
        .max_rows = max_rows,
        .may_seal = may_seal,
    };
    if (schema_remove_leftovers(step.writer))
        return 1;
    connection_execute(step.writer, "BEGIN IMMEDIATE");
    work(&step);
    const bool shrank = vacuum(&step);
    connection_execute(step.writer, "COMMIT");
    if (step.writer->result == 0) {
        trim->removed->for_age += step.removed_for_age;
        trim->removed->for_size += step.removed_for_size;
    }
    if (shrank || database_log_is_long(database))
        database_empty_log(database);
    const int result = connection_finish(step.writer, error);
    return result < 0 ? result : step.unfinished;
}

/* Returns 1 if it left work undone, 0 if not, or a negative errno. */
static int take_step(struct trim *trim, step_work work, struct jp_error *error)
{
    struct database *database = trim->database;
    pthread_mutex_lock(&database->write_lock);
    int result = try_step(trim, work, INT64_MAX, true, error);
    if (result == -EIO && database->writer.lacked_space) {
        reserve_release(&database->reserve);
        /* A seal cannot be split. Records go without one only if not even one has room. */
        for (int may_seal = 1; may_seal >= 0; may_seal--) {
            for (int64_t rows = CRAMPED_STEP_ROWS; rows > 0 && result == -EIO; rows /= 4) {
                database_recover(database);
                result = try_step(trim, work, rows, may_seal, error);
            }
        }
        if (result < 0)
            database_recover(database);
        (void)reserve_fill(&database->reserve);
    }
    pthread_mutex_unlock(&database->write_lock);
    return result;
}

static int make_room(struct trim *trim, struct jp_error *error)
{
    trim->needs_build = false;
    for (int level = 0; level < ROLLUP_LEVELS; level++)
        trim->built_millis[level] = -1;
    if (trim->compactor)
        compactor_pause(trim->compactor);
    int result;
    while ((result = take_step(trim, shrink, error)) >= 0 && trim->needs_build &&
           !trim->made_room) {
        const struct victim victim = trim->victim;
        trim->built_millis[victim.resolution] = victim.start_millis;
        /* After a failure the next step does without the seal, but a stop must cost no totals. */
        result = compactor_build(trim->compactor, victim.resolution, victim.start_millis, error);
        if (result == -ECANCELED)
            break;
    }
    if (trim->compactor)
        compactor_resume(trim->compactor);
    return result != 0 ? result : trim->needs_build;
}

static int step_towards(struct trim *trim, struct jp_error *error)
{
    trim->is_over_target = false;
    const int result = take_step(trim, expire, error);
    if (result < 0 || !trim->is_over_target)
        return result;
    const int room = make_room(trim, error);
    return room != 0 ? room : result;
}

static void convert_processes(struct step *step)
{
    step->unfinished = processes_convert(step->writer, step->deadline_nanos);
}

int trim_step(struct database *database, struct compactor *compactor, struct trim_counts *removed,
              struct jp_error *error)
{
    const int64_t limit = database_max_bytes(database);
    struct trim trim = {.database = database, .compactor = compactor, .removed = removed};
    trim.target_bytes = limit - (limit / HEADROOM_DIVISOR);
    const int result = step_towards(&trim, error);
    return result == 0 ? take_step(&trim, convert_processes, error) : result;
}

void trim_to_limit(struct database *database, struct compactor *compactor,
                   struct trim_counts *removed)
{
    struct trim trim = {.database = database, .compactor = compactor, .removed = removed};
    trim.target_bytes = database_max_bytes(database);
    struct jp_error ignored;
    while (database_disk_bytes(database) > trim.target_bytes && step_towards(&trim, &ignored) > 0)
        continue;
}
