/* Pushes profiles to Pyroscope: one request for each part of each kind's window. */
#include "ship/route.h"
#include "jvmpulse/model/calls.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/formats/pprof_writer.h"
#include "push.pb-c.h"
#include "ship/endpoint.h"
#include "support/status.h"

#include <errno.h>
#include <string.h>

/*
 * A record's labels, within Pyroscope's default limits. The server moves each sample's labels into
 * those of its series, so the two share one limit on their number and must not share a name.
 */

enum {
    PYROSCOPE_MAX_LABELS = 30,
    PYROSCOPE_MAX_VALUE = 2048,
    PYROSCOPE_SAMPLE_LABELS = 6
};

struct sample_labels {
    struct jp_label items[PYROSCOPE_SAMPLE_LABELS];
    size_t count;
    char values[PYROSCOPE_SAMPLE_LABELS][PYROSCOPE_MAX_VALUE + 1];
};

#define PREFIX "label_"

/* Not `task`: a series for each of Spark's tasks would use up a tenant's series in seconds. */
static const char *const sample_names[PYROSCOPE_SAMPLE_LABELS] = {
    "thread", "state", "stage", "operator", "subtask", "wait",
};

static const char *const own_names[] = {"__name__", "__delta__", "pyroscope_spy", "service_name",
                                        "process"};

static const struct {
    const char *field;
    const char *name;
} identity[] = {
    {"host", "host"},         {"appId", "app_id"}, {"role", "role"},
    {"executor", "executor"}, {"pod", "pod"},      {"containerId", "container"},
};

enum {
    MAX_LABEL_NAME = 1024,
    SERVER_LABELS = 1, /* It may add __order__ before it counts. */
    /* Fixed, so that a label is on all of a process's series or on none. */
    MAX_USER_LABELS = PYROSCOPE_MAX_LABELS - SERVER_LABELS - PYROSCOPE_SAMPLE_LABELS -
                      JP_COUNT(own_names) - JP_COUNT(identity)
};

/* How many of a text's bytes fit in `limit`, without cutting a character. NULL has none. */
static size_t fitting_size(const char *text, size_t limit)
{
    const size_t size = text ? strlen(text) : 0;
    if (size <= limit)
        return size;
    const unsigned char *bytes = (const unsigned char *)text;
    while (limit > 0 && (bytes[limit] & 0xc0) == 0x80)
        limit--;
    return limit;
}

/* No sample has both Spark's labels and Flink's, which leaves a place for `endpoint`. */
static void choose_label(struct jp_labels label_set, const char *name, struct sample_labels *out)
{
    const char *value = jp_labels_get(label_set, name);
    const size_t size = fitting_size(value, PYROSCOPE_MAX_VALUE);
    if (size == 0 || out->count == PYROSCOPE_SAMPLE_LABELS)
        return;
    char *copy = memcpy(out->values[out->count], value, size);
    copy[size] = '\0';
    out->items[out->count++] = (struct jp_label){name, copy};
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* Returns a place in `space`, which has MAX_LABEL_NAME + 1 bytes. */
static const char *make_name(const char *key, char *space)
{
    char *name = stpcpy(space, PREFIX);
    char *end = name;
    for (; *key && end < space + MAX_LABEL_NAME; key++) {
        *end++ = (char)(jp_is_alnum(*key) ? *key : '_');
    }
    *end = '\0';
    const bool needs_prefix = !*name || jp_is_digit(*name) || strncmp(name, "__", 2) == 0 ||
                              is_among(name, own_names, JP_COUNT(own_names)) ||
                              is_among(name, sample_names, JP_COUNT(sample_names));
    return needs_prefix ? space : name;
}

/* Passes over a value that is missing or empty. False when memory runs out. */
static bool set_label(json_t *labels, const char *name, const json_t *value)
{
    const size_t size = fitting_size(json_string_value(value), PYROSCOPE_MAX_VALUE);
    return size == 0 ||
           json_object_set_new(labels, name, json_stringn(json_string_value(value), size)) == 0;
}

static bool add_user_labels(json_t *labels, json_t *given)
{
    const char *key;
    json_t *value;
    json_object_foreach (given, key, value) {
        char space[MAX_LABEL_NAME + 1];
        const char *name = make_name(key, space);
        if (json_object_size(labels) == MAX_USER_LABELS) {
            status_warn("Pyroscope gets the first %d labels only, so not label.%s or any after it",
                        MAX_USER_LABELS, key);
            break;
        }
        if (json_object_get(labels, name))
            status_warn("Pyroscope does not get label.%s, as another is named %s there", key, name);
        else if (!set_label(labels, name, value))
            return false;
    }
    return true;
}

/* An object of strings. Warns of each label that it leaves out. NULL when memory runs out. */
static json_t *series_labels(const json_t *record, const char *profile_name)
{
    /* Without __delta__, the server may take allocations for running totals. */
    json_auto_t *own = json_pack("{ss ss ss ss}", "__name__", profile_name, "__delta__", "false",
                                 "pyroscope_spy", "javaspy", "service_name", "unknown");
    /* Profiles with equal labels and times count once, so each JVM needs a label of its own. */
    bool complete = own && set_label(own, "process", json_object_get(record, "processUuid")) &&
                    set_label(own, "service_name", json_object_get(record, "service"));
    for (size_t i = 0; complete && i < JP_COUNT(identity); i++)
        complete = set_label(own, identity[i].name, json_object_get(record, identity[i].field));
    json_auto_t *users = json_object();
    complete = complete && users && add_user_labels(users, json_object_get(record, "labels")) &&
               json_object_update(own, users) == 0;
    return complete ? json_incref(own) : NULL;
}

/* Writes one block as pprof profiles that each stay within Pyroscope's default limits. */

struct parts {
    const struct jp_block *block;
    bool labels_samples;
    bool labels_endpoints;
    size_t next_sample; /* Starts as 0. No part is left once it is the number of samples. */
};

#define TRUNCATED "[truncated]"

/*
 * The server takes 4 MiB, but its rate limiter never lets more than 2 MB through at once. So a
 * part ends once it has FULL_BYTES, and its last stack adds no more than MAX_STACK_BYTES.
 */
enum {
    MAX_SAMPLES = 16000,
    MAX_DEPTH = 1000,
    MAX_FRAME_NAME = 65535,
    FULL_BYTES = 1 << 20,
    MAX_STACK_BYTES = 512 << 10,
    FRAME_BYTES = 64 /* More than a frame takes, apart from its name. */
};

struct part {
    const struct parts *parts;
    struct jp_pprof_writer *writer;
    struct sample_labels labels;
    uint64_t stack[MAX_DEPTH];
    uint32_t locations[]; /* The id of each node, or 0 before its first use. */
};

/* The server would cut the leaf end, and so charge the weight to a caller. We cut the root end. */
static size_t fill_stack(struct part *part, uint32_t at)
{
    const struct jp_block *block = part->parts->block;
    size_t depth = 0;
    for (size_t bytes = 0; at != JP_BLOCK_ROOT; at = jp_block_node(block, at)->parent) {
        const struct jp_node *node = jp_block_node(block, at);
        const char *name = jp_block_frame_name(block, node->frame);
        const size_t size = fitting_size(name, MAX_FRAME_NAME);
        bytes += size + FRAME_BYTES;
        if (bytes > MAX_STACK_BYTES || (depth == MAX_DEPTH - 1 && node->parent != JP_BLOCK_ROOT))
            break;
        if (part->locations[at] == 0)
            part->locations[at] = (uint32_t)jp_pprof_location(part->writer, name, size, node->line);
        part->stack[depth++] = part->locations[at];
    }
    if (at != JP_BLOCK_ROOT || depth == 0)
        part->stack[depth++] = jp_pprof_location(part->writer, TRUNCATED, strlen(TRUNCATED), 0);
    return depth;
}

static void add_sample(struct part *part, const struct jp_sample *sample)
{
    const struct parts *parts = part->parts;
    const struct jp_labels label_set = jp_block_labels(parts->block, sample->label_set);
    part->labels.count = 0;
    for (size_t i = 0; parts->labels_samples && i < JP_COUNT(sample_names); i++)
        choose_label(label_set, sample_names[i], &part->labels);
    if (parts->labels_endpoints)
        choose_label(label_set, JP_LABEL_ENDPOINT, &part->labels);
    /* Of two sample types, the first takes the counts. */
    const bool has_counts = parts->block->kind.pyroscope.samples[1].type != NULL;
    const struct jp_pprof_sample written = {
        .locations = part->stack,
        .depth = fill_stack(part, sample->node),
        .values = {(int64_t)(has_counts ? sample->count : sample->weight), (int64_t)sample->weight},
        .labels = part->labels.items,
        .label_count = part->labels.count,
    };
    jp_pprof_add(part->writer, &written);
}

/* Appends the next part, gzipped. Returns 0, or -ENOMEM, after which the rest is to be given up. */
static int write_next_part(struct parts *parts, int64_t start_millis, struct jp_buffer *out)
{
    const struct jp_block *block = parts->block;
    JP_AUTO_FREE struct part *part =
        calloc(1, sizeof(*part) + block->nodes.count * sizeof(*part->locations));
    if (!part)
        return -ENOMEM;
    part->parts = parts;
    part->writer = jp_pprof_begin(&block->kind.pyroscope, start_millis, block->end_millis);
    if (!part->writer)
        return -ENOMEM;
    const size_t end = JP_MIN(parts->next_sample + MAX_SAMPLES, block->samples.count);
    while (parts->next_sample < end && jp_pprof_size(part->writer) < FULL_BYTES)
        add_sample(part, jp_block_sample(block, parts->next_sample++));
    return jp_pprof_finish(part->writer, out);
}

/* The requests. */

#define KIND "pyroscope"
#define OWN_ERROR "{\"code\":\""
#define UNTIMELY "is outside of ingestion window"

enum {
    QUOTED_BYTES = 240
};

struct pyroscope {
    struct encoder encoder;
    bool labels_samples;
    bool labels_endpoints;
};

static void write_request(json_t *labels, const struct jp_buffer *pprof, struct jp_buffer *out)
{
    JpPush__Label items[PYROSCOPE_MAX_LABELS];
    JpPush__Label *list[PYROSCOPE_MAX_LABELS];
    JpPush__Series series = JP_PUSH__SERIES__INIT;
    const char *name;
    json_t *value;
    json_object_foreach (labels, name, value) {
        JpPush__Label *label = &items[series.n_labels];
        jp_push__label__init(label);
        label->name = (char *)name;
        label->value = (char *)json_string_value(value);
        list[series.n_labels++] = label;
    }
    JpPush__Profile profile = JP_PUSH__PROFILE__INIT;
    profile.gzipped_pprof = (ProtobufCBinaryData){pprof->size, (uint8_t *)pprof->data};
    series.labels = list;
    series.n_profiles = 1;
    series.profiles = (JpPush__Profile *[]){&profile};
    JpPush__Request request = JP_PUSH__REQUEST__INIT;
    request.n_series = 1;
    request.series = (JpPush__Series *[]){&series};

    out->size = out->capacity = jp_push__request__get_packed_size(&request);
    out->data = malloc(out->size);
    out->failed = !out->data;
    if (out->data)
        jp_push__request__pack(&request, (uint8_t *)out->data);
}

/* False when memory runs out. */
static bool submit_parts(struct pyroscope *pyroscope, const struct record *record)
{
    const struct jp_block *block = record->block;
    json_auto_t *labels = series_labels(record->fields, block->kind.pyroscope_name);
    if (!labels)
        return false;
    struct parts parts = {block, .labels_samples = pyroscope->labels_samples,
                          .labels_endpoints = pyroscope->labels_endpoints};
    if (parts.labels_endpoints && json_object_get(labels, JP_LABEL_ENDPOINT)) {
        status_warn("Pyroscope does not get the endpoints, since label.endpoint has their name");
        parts.labels_endpoints = false;
    }
    while (parts.next_sample < block->samples.count) {
        const int64_t start = encoder_date_part(&pyroscope->encoder, block);
        JP_AUTO_BUFFER struct jp_buffer pprof = {0};
        if (write_next_part(&parts, start, &pprof) != 0)
            return false;
        JP_AUTO_BUFFER struct jp_buffer body = {0};
        write_request(labels, &pprof, &body);
        encoder_submit_part(&pyroscope->encoder, &body, block);
    }
    return true;
}

static void add(struct encoder *encoder, const struct record *record)
{
    if (record->block && !submit_parts((struct pyroscope *)encoder, record))
        encoder_submit_part(encoder, &(struct jp_buffer){.failed = true}, record->block);
}

static void destroy(struct encoder *encoder)
{
    free(encoder);
}

static struct encoder *open_encoder(const struct options *options)
{
    struct pyroscope *pyroscope = malloc(sizeof(*pyroscope));
    if (!pyroscope)
        return NULL;
    *pyroscope = (struct pyroscope){
        .encoder = {.add = add, .destroy = destroy},
        .labels_samples = options->pyroscope_sample_labels,
        .labels_endpoints = options->export_endpoints,
    };
    return &pyroscope->encoder;
}

/* Only the server's own errors, as a proxy's may quote credentials. They end with the cause. */
static void quote_error(const struct http_reply *reply, struct attempt *attempt)
{
    if (strncmp(reply->body, OWN_ERROR, strlen(OWN_ERROR)) != 0)
        return;
    const size_t length = strcspn(reply->body, "\r\n");
    const size_t skipped = length - JP_MIN(length, QUOTED_BYTES);
    attempt_explain(attempt, "HTTP %ld %s%.*s", reply->status, skipped ? "..." : "",
                    (int)(length - skipped), reply->body + skipped);
}

static enum delivery classify_reply(const struct http_reply *reply, const struct batch *batch,
                                    struct attempt *attempt)
{
    const long status = reply->status;
    if (status / 100 == 2)
        return DELIVERY_DONE;
    if (status == 400 || status == 429)
        quote_error(reply, attempt);
    if (status == 408 || status == 429 || status / 100 == 5)
        return DELIVERY_RETRY;
    /* How old is too old is the server's setting, so it alone is asked. */
    status_dropped(strstr(reply->body, UNTIMELY) ? "pyroscopeOutOfWindow" : "pyroscopeRefused",
                   batch->profiles);
    return DELIVERY_REFUSED;
}

static struct destination *open_destination(const struct options *options)
{
    JP_AUTO_BUFFER struct jp_buffer tenant = {0};
    if (options->pyroscope_tenant)
        jp_buffer_printf(&tenant, "X-Scope-OrgID: %s", options->pyroscope_tenant);
    const struct endpoint_settings settings = {
        .kind = KIND,
        .base_url = options->pyroscope,
        .path = "/push.v1.PusherService/Push",
        .headers = (const char *[]){"Content-Type: application/proto", tenant.data, NULL},
        .ca_file = options->ca_file,
        .classify_reply = classify_reply,
    };
    return tenant.failed ? NULL : endpoint_destination(&settings);
}

static const char *address(const struct options *options)
{
    return options->pyroscope;
}

static bool same(const struct options *a, const struct options *b)
{
    return route_same_text(a->pyroscope_tenant, b->pyroscope_tenant) &&
           a->pyroscope_sample_labels == b->pyroscope_sample_labels &&
           a->export_endpoints == b->export_endpoints;
}

const struct route pyroscope_route = {
    .kind = KIND,
    .address = address,
    .same = same,
    .destination = open_destination,
    .encoder = open_encoder,
    .remote = true,
};
