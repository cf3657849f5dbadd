#include "ship/shipper.h"

#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "ship/outbox.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

#define DEFAULT_FILE "jvmpulse-%p.jsonl"

enum {
    RECORD_SCHEMA = 1
};

enum route {
    TO_FILE,
    TO_COLLECTOR,
    ROUTES
};

/* Each may be NULL. They change under the lock, and no more once the JVM exits. */
static struct outbox *outboxes[ROUTES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool exiting;

static const struct options *settings;
static json_int_t next_seq;

static void deliver(const struct batch *batch)
{
    for (int i = 0; i < ROUTES; i++)
        if (outboxes[i])
            outbox_submit(outboxes[i], batch);
}

static struct batcher batcher = {.deliver = deliver};

/* The common fields come first, so that a person who reads the file sees them. */
static json_t *complete(const char *type, json_t *fields)
{
    json_auto_t *record =
        json_pack("{ss si sI sI}", "type", type, "schema", RECORD_SCHEMA, "epochMillis",
                  (json_int_t)jp_epoch_millis(), "seq", next_seq++);
    if (!record)
        return NULL;
    identity_describe(record);
    if (json_object_size(settings->labels) > 0)
        json_object_set(record, "labels", settings->labels);
    if (settings->run[0] && strcmp(type, "Profile") == 0)
        json_object_set_new(record, "run", json_string(settings->run));
    return json_object_update_missing(record, fields) == 0 ? json_incref(record) : NULL;
}

static void emit(struct record_sink *sink, const char *type, json_t *fields)
{
    json_auto_t *record = complete(type, fields);
    json_decref(fields);
    batcher_add(&batcher, type, record);
}

struct record_sink *shipper_sink(void)
{
    static struct record_sink sink = {emit};
    return &sink;
}

void shipper_flush(void)
{
    batcher_flush(&batcher);
}

/* NULL if the settings do not use the route. */
static const char *address_of(enum route route, const struct options *options)
{
    if (route == TO_COLLECTOR)
        return options->collector;
    return options->file || options->collector ? options->file : DEFAULT_FILE;
}

static bool same_spool(const struct options *options)
{
    if (!options->spool || !settings->spool)
        return options->spool == settings->spool;
    return strcmp(options->spool, settings->spool) == 0 &&
           options->disk_bytes == settings->disk_bytes;
}

static bool same_path(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_access(const struct options *options)
{
    return same_path(options->token_file, settings->token_file) &&
           same_path(options->ca_file, settings->ca_file);
}

static bool stays(enum route route, const struct options *options)
{
    const char *address = address_of(route, options);
    return outboxes[route] && address && strcmp(address, address_of(route, settings)) == 0 &&
           (route != TO_COLLECTOR || (same_spool(options) && same_access(options))) &&
           (route != TO_FILE || options->disk_bytes == settings->disk_bytes);
}

static struct outbox *open_route(enum route route, const struct options *options)
{
    const char *address = address_of(route, options);
    if (!address)
        return NULL;
    const size_t queue_bytes = (size_t)memory_share(options->memory_bytes, MEMORY_QUEUES) /
                               (options->file && options->collector ? 2 : 1);
    if (route == TO_FILE)
        return outbox_start(file_destination(address, options->disk_bytes), NULL, NULL,
                            queue_bytes);
    struct destination *fallback =
        options->file ? NULL : file_destination(DEFAULT_FILE, options->disk_bytes);
    struct destination *collector =
        collector_destination(address, options->token_file, options->ca_file);
    struct spool *spool = collector && options->spool
                              ? spool_create(options->spool, options->disk_bytes, collector)
                              : NULL;
    return outbox_start(collector, fallback, spool, queue_bytes);
}

static void replace_route(enum route route, const struct options *options)
{
    if (outboxes[route])
        outbox_retire(outboxes[route], jp_monotonic_nanos() + settings->flush_timeout_ns);
    status_on(route == TO_FILE ? "file" : "collector");
    if (route == TO_COLLECTOR)
        status_on("spool");
    outboxes[route] = open_route(route, options);
}

bool shipper_configure(const struct options *options)
{
    if (options->spool && !options->collector)
        status_warn("the option spool has no effect without the option collector");
    pthread_mutex_lock(&lock);
    for (enum route route = 0; route < ROUTES && !exiting; route++)
        if (!stays(route, options))
            replace_route(route, options);
    settings = options;
    pthread_mutex_unlock(&lock);
    return outboxes[TO_FILE] || outboxes[TO_COLLECTOR];
}

void shipper_await_delivery(int64_t deadline)
{
    for (int i = 0; i < ROUTES; i++)
        if (outboxes[i])
            outbox_await_delivery(outboxes[i], deadline);
}

void shipper_finish(int64_t deadline)
{
    pthread_mutex_lock(&lock);
    exiting = true;
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < ROUTES; i++)
        if (outboxes[i])
            outbox_close(outboxes[i], deadline);
    for (int i = 0; i < ROUTES; i++)
        if (outboxes[i])
            outbox_wait(outboxes[i]);
}
