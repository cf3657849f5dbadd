/* The ClickHouse engine. It keeps nothing that another collector on the same store would miss. */
#include "commit.h"
#include "controls.h"
#include "jvmpulse/clock.h"
#include "processes.h"
#include "reader.h"
#include "retention.h"
#include "rollups.h"
#include "schema.h"
#include "store/store.h"
#include "support/message.h"
#include "upkeep.h"

#define TRIM_NANOS (5 * JP_NANOS_PER_SECOND)
#define PING_SECONDS 3
/* A refused write must be forgotten, or a balancer that acts on it would never send another. */
#define UNHEALTHY_NANOS (30 * JP_NANOS_PER_SECOND)

struct clickhouse_store {
    struct store store;
    struct clickhouse *client;
    int64_t retain_millis;
    struct commit_queue queue;
    struct clickhouse_controls controls;
    atomic_bool prepared; /* The schema was checked, and nothing has failed since. */

    struct upkeep upkeep;
    int64_t next_trim_nanos;
    atomic_uint_least64_t disk_bytes;
    atomic_uint_least64_t removed_for_age;

    pthread_mutex_t health_lock;
    int64_t unhealthy_until_nanos;
    struct jp_error last_refusal;
};

static int64_t oldest_millis(const struct clickhouse_store *self)
{
    return oldest_retained_millis(self->retain_millis);
}

/* Every step of it can be repeated, so threads need not take turns. */
static int prepare(struct clickhouse_store *self, struct jp_error *error)
{
    if (self->prepared)
        return 0;
    const int result = clickhouse_schema_prepare(self->client, error);
    if (result == 0)
        self->prepared = true;
    return result == -ENOTSUP ? -EIO : result;
}

/* The server that answers next may be another one, or have lost its database. */
static int note_result(struct clickhouse_store *self, int result)
{
    if (result == -EIO && atomic_exchange(&self->prepared, false))
        dictionary_start_era(&self->queue.committer.dictionary);
    return result;
}

static int append(struct store *store, struct store_batch *batch, struct store_outcome *outcome,
                  struct jp_error *error)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    int result = prepare(self, error);
    if (result != 0)
        return result;
    result = commit_queue_append(&self->queue, batch, oldest_millis(self), outcome, error);
    if (result == -ESTALE)
        return -EIO;
    /* health() finds out for itself whether the server answers at all. */
    const bool refused = result == -EIO && clickhouse_last_code() != 0;
    if (refused || (result == 0 && outcome->stored > 0)) {
        pthread_mutex_lock(&self->health_lock);
        self->unhealthy_until_nanos = refused ? jp_monotonic_nanos() + UNHEALTHY_NANOS : 0;
        if (refused)
            self->last_refusal = *error;
        pthread_mutex_unlock(&self->health_lock);
    }
    return note_result(self, result);
}

static int prepare_to_read(struct store *store, struct jp_error *error)
{
    return prepare((struct clickhouse_store *)store, error);
}

static void note_unreachable(struct store *store)
{
    (void)note_result((struct clickhouse_store *)store, -EIO);
}

static struct clickhouse_reader make_reader(struct clickhouse_store *self)
{
    struct clickhouse_reader reader = {
        .client = self->client,
        .store = &self->store,
        .prepare = prepare_to_read,
        .note_unreachable = note_unreachable,
        .retain_millis = self->retain_millis,
        .upkeep = &self->upkeep,
        .oldest_millis = oldest_millis(self),
    };
    clickhouse_reader_init(&reader);
    reader.source.rollups = &clickhouse_rollups;
    return reader;
}

static int open_source(struct store *store, struct source **out, struct jp_error *error)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    struct clickhouse_reader *reader = malloc(sizeof(*reader));
    if (!reader)
        return fail_for_memory(error);
    *reader = make_reader(self);
    *out = &reader->source;
    return 0;
}

static void close_source(struct source *source)
{
    struct clickhouse_reader *reader = (struct clickhouse_reader *)source;
    unpacker_free(reader->unpacker);
    jp_buffer_free(&reader->unsent_contents);
    free(reader);
}

static int trim(struct store *store, struct jp_error *error)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    if (self->prepared && jp_monotonic_nanos() < self->next_trim_nanos)
        return 0;
    struct retention_step step = {0};
    int result = prepare(self, error);
    if (result == 0)
        result = retention_take_step(self->client, oldest_millis(self), &step, error);
    if (result == 0) {
        const struct clickhouse_reader reader = make_reader(self);
        result = process_index_convert(&reader, error);
    }
    self->removed_for_age += step.removed_records;
    if (result >= 0)
        self->disk_bytes = step.disk_bytes;
    if (result == 0)
        result = upkeep_take_step(&self->upkeep, error);
    if (result == 0)
        self->next_trim_nanos = jp_monotonic_nanos() + TRIM_NANOS;
    return note_result(self, result);
}

static int load_summaries(void *context, const json_t *uuids, json_t *summaries,
                          struct jp_error *error)
{
    const struct clickhouse_reader reader = make_reader(context);
    return clickhouse_read_summaries(&reader, uuids, summaries, error);
}

static int edit_controls(struct store *store, const char *process_uuid,
                         struct control_editor *editor, struct jp_error *error)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    const int result = prepare(self, error);
    return result == 0 ? clickhouse_controls_edit(&self->controls, process_uuid, editor, error)
                       : result;
}

static int health(struct store *store, struct jp_error *error)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    const struct clickhouse_statement ping = {.sql = "SELECT 1 FROM records WHERE 0",
                                              .timeout_seconds = PING_SECONDS};
    int result = prepare(self, error);
    if (result == 0)
        result = note_result(self, clickhouse_run(self->client, &ping, error));
    pthread_mutex_lock(&self->health_lock);
    if (result == 0 && jp_monotonic_nanos() < self->unhealthy_until_nanos)
        result = jp_fail(error, -EIO, "cannot write to the store: %s", self->last_refusal.text);
    pthread_mutex_unlock(&self->health_lock);
    return result;
}

static void usage(struct store *store, struct store_usage *out)
{
    const struct clickhouse_store *self = (struct clickhouse_store *)store;
    *out = (struct store_usage){.disk_bytes = self->disk_bytes,
                                .removed_for_age = self->removed_for_age,
                                .is_unreachable = !self->prepared};
}

static void close_store(struct store *store)
{
    struct clickhouse_store *self = (struct clickhouse_store *)store;
    if (self->prepared)
        upkeep_leave(&self->upkeep);
    commit_queue_free(&self->queue);
    clickhouse_close(self->client);
    pthread_mutex_destroy(&self->health_lock);
    free(self);
}

static const struct store_engine clickhouse_engine = {
    .append = append,
    .open_source = open_source,
    .close_source = close_source,
    .trim = trim,
    .edit_controls = edit_controls,
    .health = health,
    .usage = usage,
    .close = close_store,
};

/* A server that is down may come back. One that is too old, or holds other tables, will not do. */
static int make_first_contact(struct clickhouse_store *self, struct jp_error *error)
{
    struct jp_error cause;
    const int result = clickhouse_schema_prepare(self->client, &cause);
    self->prepared = result == 0;
    if (result == -EIO)
        print_message("answering 503 until the store can be used: %s", cause.text);
    else if (result != 0)
        return jp_fail(error, result, "cannot open the store %s: %s",
                       clickhouse_address(self->client), cause.text);
    return 0;
}

int store_open_clickhouse(const char *url, const char *ca_file, int64_t retain_millis,
                          struct store **out, struct jp_error *error)
{
    struct clickhouse *client;
    int result = clickhouse_open(url, ca_file, &client, error);
    if (result != 0)
        return result;
    struct clickhouse_store *self = calloc(1, sizeof(*self));
    if (!self) {
        clickhouse_close(client);
        return fail_for_memory(error);
    }
    self->store.engine = &clickhouse_engine;
    self->client = client;
    self->controls.client = client;
    self->controls.load_summaries = load_summaries;
    self->controls.context = self;
    self->retain_millis = retain_millis;
    pthread_mutex_init(&self->health_lock, NULL);
    result = commit_queue_init(&self->queue, client) == 0 ? make_first_contact(self, error)
                                                          : fail_for_memory(error);
    if (result != 0) {
        close_store(&self->store);
        return result;
    }
    self->upkeep.client = client;
    self->upkeep.collector = self->queue.committer.writer;
    *out = &self->store;
    return 0;
}
