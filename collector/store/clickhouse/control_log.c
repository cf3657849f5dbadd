#include "control_log.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>

#define MAX_ATTEMPTS 200
/* A crash of the server can use up a token and keep no rows. That version is passed over. */
#define ATTEMPTS_AT_ONE_VERSION 20
#define PAUSE_NANOS (100 * JP_NANOS_PER_MILLI)
#define VERSION_SIZE 24

struct commit {
    struct clickhouse *client;
    struct control_change *changes; /* Those with a result of 0 are still in it. */
    json_int_t id;
    int64_t version; /* The latest that is known to be taken. */
    bool kept;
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

static int claim(struct commit *self, int64_t version, const struct jp_buffer *rows)
{
    char token[VERSION_SIZE];
    name_version(token, version);
    const struct clickhouse_statement statement = {
        .sql = "INSERT INTO controls FORMAT JSONEachRow",
        .settings =
            (const struct clickhouse_value[]){
                {.name = "insert_deduplication_token", .value = token},
                {.name = "insert_deduplicate", .value = "1"},
                {.name = "async_insert", .value = "0"},
                {.name = "input_format_parallel_parsing", .value = "0"}, /* One block, one part. */
                {0},
            },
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
    if (getrandom(&self->id, sizeof self->id, 0) < 0)
        return jp_fail(&self->error, -EIO, "cannot choose an id: %s", strerror(errno));
    int result = catch_up(self);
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
    pthread_mutex_lock(&log->turn);
    if (!change->done)
        commit_waiting(log, client);
    pthread_mutex_unlock(&log->turn);
    return change->result;
}
