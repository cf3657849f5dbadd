#include "control_log.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "support/random_id.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MAX_ATTEMPTS 200
/* A crash of the server can use up a token and keep no rows. That version is passed over. */
#define ATTEMPTS_AT_ONE_VERSION 20
#define PAUSE_NANOS (100 * JP_NANOS_PER_MILLI)
#define VERSION_SIZE 24

/*
 * What a claim relies on, whatever the user's profile says. It must be deduplicated. It must also
 * be one block, since the engine deduplicates blocks one by one, and would keep those of a longer,
 * losing claim. A server refuses a setting that it does not know, so it gets only those it has.
 */
static const struct clickhouse_value claim_settings[] = {
    {.name = "deduplicate_insert", .value = "enable"},
    {.name = "insert_deduplicate", .value = "1"},
    {.name = "async_insert", .value = "0"},
    {.name = "input_format_parallel_parsing", .value = "0"},
    {.name = "input_format_max_block_size_bytes", .value = "0"},
    {.name = "input_format_max_block_wait_ms", .value = "0"},
    {.name = "max_block_size", .value = "1000000"},
    {.name = "max_insert_block_size", .value = "1000000"},
    {.name = "max_insert_block_size_bytes", .value = "0"},
    {.name = "min_insert_block_size_rows", .value = "1000000"},
    {.name = "min_insert_block_size_bytes", .value = "1000000000"},
};

const struct clickhouse_value control_log_read_settings[] = {
    {.name = "use_query_cache", .value = "0"},
    {0},
};

struct commit {
    struct clickhouse *client;
    struct control_change *changes; /* Those with a result of 0 are still in it. */
    json_int_t id;
    int64_t version; /* The latest that is known to be taken. */
    bool kept;
    /* The token, the server's share of claim_settings, and the end of the list. */
    struct clickhouse_value settings[1 + JP_COUNT(claim_settings) + 1];
    char token[VERSION_SIZE];
    struct jp_error error;
};

/* Padded, so that receipts sort by name. */
static void name_version(char name[VERSION_SIZE], int64_t version)
{
    (void)snprintf(name, VERSION_SIZE, "%019" PRId64, version);
}

static bool overlap(json_t *processes, const json_t *others)
{
    const char *uuid;
    json_t *unused;
    json_object_foreach (processes, uuid, unused) {
        if (json_object_get(others, uuid))
            return true;
    }
    return false;
}

static void take_receipt(struct commit *self, const json_t *receipt)
{
    self->version = jp_field_integer(receipt, "version");
    self->kept = jp_field_integer(receipt, "id") == self->id;
    for (struct control_change *it = self->changes; it && !self->kept; it = it->next)
        if (it->base < self->version &&
            overlap(it->processes, json_object_get(receipt, "processes")))
            it->result = -EAGAIN;
}

static int catch_up(struct commit *self)
{
    char after[VERSION_SIZE];
    name_version(after, self->version);
    const struct clickhouse_statement statement = {
        .sql = "SELECT body FROM controls WHERE process = '' AND type = 'receipt'"
               " AND name > {after:String} ORDER BY name FORMAT TSVRaw",
        .parameters = (const struct clickhouse_value[]){{.name = "after", .value = after}, {0}},
        .settings = control_log_read_settings,
    };
    JP_AUTO_BUFFER struct jp_buffer lines = {0};
    const int result = clickhouse_fetch(self->client, &statement, &lines, &self->error);
    for (char *rest = lines.data; result == 0 && !self->kept && rest && *rest;) {
        json_auto_t *receipt = json_loads(jp_cut_line(&rest), 0, NULL);
        if (!receipt)
            return jp_fail(&self->error, -EIO, "the history of runs and probes is damaged");
        take_receipt(self, receipt);
    }
    return result;
}

static void put_row(struct jp_buffer *out, json_t *row, int64_t version)
{
    out->failed |= json_object_set_new(row, "version", json_integer(version)) != 0;
    JP_AUTO_FREE char *text = json_dumps(row, JSON_COMPACT);
    out->failed |= !text;
    if (text)
        jp_buffer_printf(out, "%s\n", text);
}

/* Puts nothing if no change is left. */
static void put_rows(struct commit *self, int64_t version, struct jp_buffer *out)
{
    json_auto_t *processes = json_object();
    for (struct control_change *it = self->changes; it; it = it->next) {
        if (overlap(it->processes, processes))
            it->result = -EAGAIN;
        if (it->result != 0)
            continue;
        out->failed |= json_object_update(processes, it->processes) != 0;
        for (size_t i = 0; i < json_array_size(it->rows); i++)
            put_row(out, json_array_get(it->rows, i), version);
    }
    if (out->size == 0)
        return;
    char name[VERSION_SIZE];
    name_version(name, version);
    json_auto_t *receipt = json_pack("{sI sI sO}", "version", (json_int_t)version, "id", self->id,
                                     "processes", processes);
    JP_AUTO_FREE char *body = json_dumps(receipt, JSON_COMPACT);
    /* Receipts expire as removed controls do; the head stays. */
    json_auto_t *receipt_row =
        json_pack("{ss ss ss sb}", "type", "receipt", "name", name, "body", body, "removed", true);
    json_auto_t *head_row = json_pack("{ss}", "type", "head");
    put_row(out, receipt_row, version);
    put_row(out, head_row, version);
}

/* Asks for each commit, since the server can be upgraded while the collector runs. */
static int choose_settings(struct commit *self)
{
    const struct clickhouse_statement statement = {
        .sql = "SELECT name FROM system.settings WHERE match(name, 'insert|block|parallel_parsing')"
               " FORMAT TSVRaw",
        .settings = control_log_read_settings,
    };
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    const int result = clickhouse_fetch(self->client, &statement, &names, &self->error);
    if (result != 0)
        return result;
    bool is_known[JP_COUNT(claim_settings)] = {0};
    for (char *rest = names.data; rest && *rest;) {
        const char *name = jp_cut_line(&rest);
        for (size_t i = 0; i < JP_COUNT(claim_settings); i++)
            is_known[i] |= strcmp(name, claim_settings[i].name) == 0;
    }
    struct clickhouse_value *next = self->settings;
    *next++ = (struct clickhouse_value){.name = "insert_deduplication_token", .value = self->token};
    for (size_t i = 0; i < JP_COUNT(claim_settings); i++)
        if (is_known[i])
            *next++ = claim_settings[i];
    return 0;
}

static int claim(struct commit *self, int64_t version, const struct jp_buffer *rows)
{
    name_version(self->token, version);
    const struct clickhouse_statement statement = {
        .sql = "INSERT INTO controls FORMAT JSONEachRow",
        .settings = self->settings,
        .body = rows->data,
        .body_size = rows->size,
    };
    const int claimed = clickhouse_run(self->client, &statement, &self->error);
    const int checked = catch_up(self); /* Even after a failure, which may be only the reply's. */
    if (self->kept)
        return 0;
    return claimed != 0 ? claimed : checked;
}

static int commit_all(struct commit *self)
{
    self->id = random_id(&self->error);
    int result = self->id < 0 ? (int)self->id : choose_settings(self);
    if (result == 0)
        result = catch_up(self);
    for (int attempt = 0, in_vain = 0; result == 0 && !self->kept; attempt++) {
        if (attempt == MAX_ATTEMPTS)
            return -EAGAIN;
        const int64_t known = self->version;
        const int64_t version = known + 1 + in_vain / ATTEMPTS_AT_ONE_VERSION;
        JP_AUTO_BUFFER struct jp_buffer rows = {0};
        put_rows(self, version, &rows);
        if (rows.failed)
            return jp_fail(&self->error, -ENOMEM, "out of memory");
        if (rows.size == 0)
            break;
        result = claim(self, version, &rows);
        in_vain = self->version == known ? in_vain + 1 : 0;
        if (result == 0 && in_vain > 0) {
            const struct timespec pause = jp_timespec(PAUSE_NANOS);
            nanosleep(&pause, NULL);
        }
    }
    return result;
}

static void commit_waiting(struct control_log *log, struct clickhouse *client)
{
    struct commit commit = {
        .client = client, .changes = atomic_exchange(&log->waiting, NULL), .version = INT64_MAX};
    for (const struct control_change *it = commit.changes; it; it = it->next)
        commit.version = JP_MIN(commit.version, it->base);
    const int result = commit_all(&commit);
    for (struct control_change *it = commit.changes; it; it = it->next) {
        it->done = true;
        if (it->result == 0 && result != 0)
            it->result = jp_fail(it->error, result, "%s", commit.error.text);
    }
}

int control_log_commit(struct control_log *log, struct clickhouse *client,
                       struct control_change *change, struct jp_error *error)
{
    change->error = error;
    change->next = atomic_load(&log->waiting);
    while (!atomic_compare_exchange_weak(&log->waiting, &change->next, change))
        continue;
    pthread_mutex_lock(&log->commit_lock);
    if (!change->done)
        commit_waiting(log, client);
    pthread_mutex_unlock(&log->commit_lock);
    return change->result;
}
