#include "ship/shipper.h"

#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "ship/outbox.h"
#include "support/cost.h"

#define DEFAULT_FILE "jvmpulse-%p.jsonl"

enum {
    RECORD_SCHEMA = 1,
    MAX_DESTINATIONS = 2
};

static struct outbox *outboxes[MAX_DESTINATIONS];
static size_t outbox_count;
static json_t *labels;
static json_int_t next_seq;

static void deliver(const struct batch *batch)
{
    for (size_t i = 0; i < outbox_count; i++)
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
    if (json_object_size(labels) > 0)
        json_object_set(record, "labels", labels);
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

static void add_outbox(struct destination *destination, struct destination *fallback, size_t bytes)
{
    outboxes[outbox_count] = outbox_start(destination, fallback, bytes);
    outbox_count += outboxes[outbox_count] != NULL;
}

bool shipper_start(const struct options *options)
{
    labels = options->labels;
    const bool wants_file = options->file || !options->collector;
    const size_t queue_bytes = (size_t)memory_share(options->memory_bytes, MEMORY_QUEUES) /
                               (wants_file && options->collector ? 2 : 1);

    struct destination *file =
        file_destination(options->file ? options->file : DEFAULT_FILE, options->disk_bytes);
    if (wants_file)
        add_outbox(file, NULL, queue_bytes);
    if (options->collector)
        add_outbox(collector_destination(options->collector), wants_file ? NULL : file,
                   queue_bytes);
    return outbox_count > 0;
}

void shipper_finish(int64_t deadline)
{
    for (size_t i = 0; i < outbox_count; i++)
        outbox_close(outboxes[i], deadline);
    for (size_t i = 0; i < outbox_count; i++)
        outbox_wait(outboxes[i]);
}
