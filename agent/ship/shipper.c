#include "ship/shipper.h"

#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "settings/snapshot.h"
#include "ship/collector.h"
#include "ship/file.h"
#include "ship/route.h"
#include "support/cost.h"
#include "support/status.h"

#include <pthread.h>
#include <string.h>

#define DEFAULT_FILE "jvmpulse-%p.jsonl"

enum {
    MAX_ROUTES = 8,
    RECORD_SCHEMA = 1
};

/* Each has a thread, a queue and a key under `off`. Ends with NULL. */
static const struct route *const routes[MAX_ROUTES + 1];

static const char *file_address(const struct options *options)
{
    for (const struct route *const *route = routes; *route; route++)
        if ((*route)->remote && (*route)->address(options))
            return options->file;
    return options->file ? options->file : DEFAULT_FILE;
}

static bool same_disk(const struct options *a, const struct options *b)
{
    return a->disk_bytes == b->disk_bytes;
}

static struct destination *open_file(const struct options *options)
{
    return file_destination(file_address(options), options->disk_bytes);
}

static const char *collector_address(const struct options *options)
{
    return options->collector;
}

static bool same_token(const struct options *a, const struct options *b)
{
    return route_same_text(a->token_file, b->token_file);
}

static struct destination *open_collector(const struct options *options)
{
    return collector_destination(options->collector, options->token_file, options->ca_file);
}

static struct destination *open_default_file(const struct options *options)
{
    return options->file ? NULL : file_destination(DEFAULT_FILE, options->disk_bytes);
}

static const struct route file_route = {"file", file_address, same_disk, .destination = open_file};
static const struct route collector_route = {
    .kind = "collector",
    .address = collector_address,
    .same = same_token,
    .destination = open_collector,
    .fallback = open_default_file,
    .remote = true,
};

static const struct route *const routes[MAX_ROUTES + 1] = {
    &file_route, &collector_route, &pyroscope_route, &otlp_metrics_route, &otlp_profiles_route,
};

/* One for each route, or NULL. They change under the lock, and no more once the JVM exits. */
static struct outbox *outboxes[MAX_ROUTES];
static struct encoder *encoders[MAX_ROUTES];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool exiting;

static json_int_t next_seq;

static void deliver(const struct batch *batch)
{
    for (int i = 0; routes[i]; i++)
        if (outboxes[i] && !encoders[i])
            outbox_submit(outboxes[i], batch);
}

static struct batcher batcher = {.deliver = deliver};

/* The common fields come first, so that a person who reads the file sees them. */
static json_t *complete(const struct record *record)
{
    json_auto_t *all = json_pack("{ss si sI sI}", "type", record->type, "schema", RECORD_SCHEMA,
                                 "epochMillis", (json_int_t)jp_epoch_millis(), "seq", next_seq++);
    if (!all)
        return NULL;
    identity_describe(all);
    const struct options *settings = settings_current();
    if (json_object_size(settings->labels) > 0)
        json_object_set(all, "labels", settings->labels);
    if (settings->run[0] && record->block)
        json_object_set_new(all, "run", json_string(settings->run));
    return json_object_update_missing(all, record->fields) == 0 ? json_incref(all) : NULL;
}

static void emit(struct record_sink *sink, struct record record)
{
    json_auto_t *fields = complete(&record);
    json_decref(record.fields);
    record.fields = fields;
    bool wanted_as_lines = !fields; /* The batcher counts the loss. */
    for (int i = 0; routes[i]; i++) {
        if (encoders[i] && fields && !record.only_as_json)
            encoders[i]->add(encoders[i], &record);
        wanted_as_lines |= outboxes[i] && !encoders[i];
    }
    if (wanted_as_lines)
        batcher_add(&batcher, &record);
}

struct record_sink *shipper_sink(void)
{
    static struct record_sink sink = {emit};
    return &sink;
}

static void flush_encoder(struct encoder *encoder)
{
    if (encoder && encoder->flush)
        encoder->flush(encoder);
}

void shipper_flush(void)
{
    batcher_flush(&batcher);
    for (int i = 0; routes[i]; i++)
        flush_encoder(encoders[i]);
}

/* Whether the options that all remote routes share are equal. */
static bool same_remote_options(const struct options *a, const struct options *b)
{
    return route_same_text(a->ca_file, b->ca_file) && route_same_text(a->spool, b->spool) &&
           (!a->spool || a->disk_bytes == b->disk_bytes);
}

static bool can_stay_open(int index, const struct options *next)
{
    const struct route *route = routes[index];
    const struct options *current = settings_current();
    return outboxes[index] && route_same_text(route->address(next), route->address(current)) &&
           (!route->remote || same_remote_options(next, current)) &&
           (!route->same || route->same(next, current));
}

static void close_route(int index)
{
    flush_encoder(encoders[index]);
    if (encoders[index])
        encoders[index]->destroy(encoders[index]);
    if (outboxes[index])
        outbox_retire(outboxes[index], jp_monotonic_nanos() + settings_flush_timeout_ns());
    if (outboxes[index] && routes[index]->remote)
        status_on("spool");
    status_on(routes[index]->kind);
    encoders[index] = NULL;
    outboxes[index] = NULL;
}

static void open_route(int index, const struct options *options, size_t queue_bytes)
{
    const struct route *route = routes[index];
    struct encoder *encoder = route->encoder ? route->encoder(options) : NULL;
    struct destination *to = encoder || !route->encoder ? route->destination(options) : NULL;
    struct spool *spool = to && route->remote && options->spool
                              ? spool_create(options->spool, options->disk_bytes, to)
                              : NULL;
    outboxes[index] =
        outbox_start(to, route->fallback ? route->fallback(options) : NULL, spool, queue_bytes);
    if (encoder && outboxes[index]) {
        encoder->outbox = outboxes[index];
        encoders[index] = encoder;
    } else if (encoder) {
        encoder->destroy(encoder);
    }
}

static size_t count_routes(const struct options *options, bool only_remote)
{
    size_t count = 0;
    for (int i = 0; routes[i]; i++)
        count += routes[i]->address(options) && (routes[i]->remote || !only_remote);
    return count;
}

bool shipper_configure(const struct options *next)
{
    if (next->spool && count_routes(next, true) == 0)
        status_warn("the option spool has no effect without the option collector, otlp or "
                    "pyroscope");
    const size_t queues = count_routes(next, false);
    const size_t queue_bytes =
        (size_t)memory_share(next->memory_bytes, MEMORY_QUEUES) / JP_MAX(queues, 1);
    bool has_destination = false;
    pthread_mutex_lock(&lock);
    for (int i = 0; routes[i]; i++) {
        if (!exiting && can_stay_open(i, next)) {
            outbox_set_queue_bytes(outboxes[i], queue_bytes);
        } else if (!exiting) {
            close_route(i);
            if (routes[i]->address(next))
                open_route(i, next, queue_bytes);
        }
        has_destination |= outboxes[i] != NULL;
    }
    pthread_mutex_unlock(&lock);
    return has_destination;
}

void shipper_await_delivery(int64_t deadline)
{
    for (int i = 0; routes[i]; i++)
        if (outboxes[i])
            outbox_await_delivery(outboxes[i], deadline);
}

void shipper_secure(int64_t deadline)
{
    for (int i = 0; routes[i]; i++)
        if (outboxes[i])
            outbox_hurry(outboxes[i], deadline);
    for (int i = 0; routes[i]; i++)
        if (outboxes[i])
            outbox_await_safety(outboxes[i]);
}

void shipper_finish(int64_t deadline)
{
    pthread_mutex_lock(&lock);
    exiting = true;
    pthread_mutex_unlock(&lock);
    for (int i = 0; routes[i]; i++)
        if (outboxes[i])
            outbox_close(outboxes[i], deadline);
    for (int i = 0; routes[i]; i++)
        if (outboxes[i])
            outbox_wait(outboxes[i]);
}
