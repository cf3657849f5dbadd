/*
 * The routes of the option `otlp`. Metrics and profiles have one each, since many receivers take
 * only the first, and a signal that is refused or throttled must not hold up the other.
 */
#include "jvmpulse/formats/otlp.h"
#include "jvm/identity.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/formats/json.h"
#include "jvmpulse/text.h"
#include "ship/endpoint.h"
#include "ship/route.h"
#include "support/status.h"

#include <string.h>

#define HEADERS_VARIABLE "OTEL_EXPORTER_OTLP_HEADERS"
#define ATTRIBUTES_VARIABLE "OTEL_RESOURCE_ATTRIBUTES"
#define HEADER_NAME_CHARACTERS \
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!#$%&'*+-.^_`|~"

enum {
    MAX_HEADERS = 64,
    OWN_HEADERS = 2
};

struct headers {
    const char *lines[OWN_HEADERS + MAX_HEADERS + 1];
    size_t count;
};

static bool is_header(const char *name, const char *value)
{
    /* These say how the body is to be read, which is the agent's business. */
    static const char *const reserved[] = {"Content-Type", "Content-Encoding", "Content-Length",
                                           "Transfer-Encoding"};
    for (size_t i = 0; i < JP_COUNT(reserved); i++)
        if (jp_equals_ignoring_case(name, reserved[i]))
            return false;
    for (; *value; value++)
        if (((unsigned char)*value < ' ' && *value != '\t') || *value == '\x7f')
            return false;
    return !name[strspn(name, HEADER_NAME_CHARACTERS)];
}

static bool take_header(const char *name, const char *value, void *context)
{
    struct headers *headers = context;
    char *line;
    /* A semicolon is libcurl's way to send a header that has no value. */
    if (headers->count == OWN_HEADERS + MAX_HEADERS || !is_header(name, value) ||
        asprintf(&line, "%s%s%s", name, *value ? ": " : ";", value) < 0)
        return false;
    headers->lines[headers->count++] = line;
    return true;
}

static void count_rejected(const struct jp_otlp_reply *said, const struct batch *batch)
{
    /* One warning for each signal, whose text may differ every time. */
    static atomic_bool warned[2];
    const bool profiles = batch->profiles > 0;
    if (profiles) {
        const uint64_t lost = JP_MIN(said->rejected, batch->profiles);
        count_lost_records(lost, lost);
    } else {
        status_dropped("otlpPoints", JP_MIN(said->rejected, UINT32_MAX));
    }
    if ((said->rejected > 0 || *said->message) && !atomic_exchange(&warned[profiles], true))
        status_warn("the OTLP receiver %s %s (%s)",
                    said->rejected > 0 ? "rejected some" : "warns about the",
                    profiles ? "profiles" : "metrics",
                    *said->message ? said->message : "it gave no reason");
}

/* The protocol names the statuses to retry, and forbids it for all others. */
static enum delivery classify_reply(const struct http_reply *reply, const struct batch *batch,
                                    struct attempt *attempt)
{
    const long status = reply->status;
    const struct jp_otlp_reply said =
        jp_otlp_read_reply(reply->body, reply->size, status / 100 == 2);
    if (status / 100 == 2) {
        count_rejected(&said, batch);
        return DELIVERY_DONE;
    }
    if (status == 404 && batch->profiles > 0)
        attempt_explain(attempt, "HTTP 404: the receiver takes no profiles there");
    else if (*said.message)
        attempt_explain(attempt, "HTTP %ld %s", status, said.message);
    return status == 429 || (status >= 502 && status <= 504) ? DELIVERY_RETRY : DELIVERY_REFUSED;
}

static struct destination *open_endpoint(const struct options *options, const char *kind,
                                         const char *path)
{
    struct headers headers = {{"Content-Type: application/x-protobuf", "Content-Encoding: gzip"},
                              OWN_HEADERS};
    const size_t bad = jp_otlp_read_pairs(getenv(HEADERS_VARIABLE), take_header, &headers);
    if (bad)
        status_warn("item %zu of " HEADERS_VARIABLE " is ignored; expected at most 64 of the form "
                    "NAME=VALUE, with no control character, and none that describes the body",
                    bad);
    struct destination *destination = endpoint_destination(&(struct endpoint_settings){
        kind, options->otlp, path, headers.lines, options->ca_file, classify_reply});
    for (size_t i = OWN_HEADERS; i < headers.count; i++)
        free((char *)headers.lines[i]);
    return destination;
}

static struct destination *open_metrics(const struct options *options)
{
    return open_endpoint(options, otlp_metrics_route.kind, "/v1/metrics");
}

static struct destination *open_profiles(const struct options *options)
{
    return open_endpoint(options, otlp_profiles_route.kind, "/v1development/profiles");
}

struct otlp_encoder {
    struct encoder encoder;
    json_t *defaults;
    json_t *service; /* OTEL_SERVICE_NAME, or NULL. */
    json_t *process_info;
    bool with_endpoints;
    /* For metrics alone: what has been gathered, and the last record that gave some of it. */
    struct jp_otlp_metrics *metrics;
    size_t records;
    json_t *last;
};

static void keep(json_t **place, json_t *value)
{
    json_incref(value);
    json_decref(*place);
    *place = value;
}

static json_t *describe_resource(const struct otlp_encoder *self, const json_t *record)
{
    json_auto_t *overrides = json_object();
    json_object_set(overrides, "service.name",
                    identity_service_is_given() ? json_object_get(record, "service")
                                                : self->service);
    return jp_otlp_resource(record, self->process_info, self->defaults, overrides);
}

static void flush_metrics(struct encoder *encoder)
{
    struct otlp_encoder *self = (struct otlp_encoder *)encoder;
    if (self->records == 0)
        return;
    json_auto_t *resource = describe_resource(self, self->last);
    JP_AUTO_BUFFER struct jp_buffer body = {0};
    jp_otlp_metrics_take(self->metrics, resource, &body);
    encoder_submit(encoder, &body, self->records);
    self->records = 0;
    keep(&self->last, NULL);
}

static void add_metrics(struct otlp_encoder *self, const struct record *record)
{
    if (!jp_otlp_metrics_add(self->metrics, record->type, record->fields, record->histogram,
                             jp_field_integer(self->process_info, "processStartMillis")))
        return;
    self->records++;
    keep(&self->last, record->fields);
    if (jp_otlp_metrics_bytes(self->metrics) >= JP_OTLP_REQUEST_BYTES)
        flush_metrics(&self->encoder);
}

static void add_profile(struct otlp_encoder *self, const struct record *record)
{
    json_auto_t *resource = describe_resource(self, record->fields);
    struct jp_otlp_parts parts = {.block = record->block,
                                  .run = jp_field_text(record->fields, "run"),
                                  .resource = resource,
                                  .with_endpoints = self->with_endpoints};
    while (parts.next_sample < record->block->samples.count) {
        JP_AUTO_BUFFER struct jp_buffer body = {0};
        jp_otlp_next_part(&parts, encoder_date_part(&self->encoder, record->block), &body);
        encoder_submit_part(&self->encoder, &body, record->block);
    }
}

static void add(struct encoder *encoder, const struct record *record)
{
    struct otlp_encoder *self = (struct otlp_encoder *)encoder;
    if (strcmp(record->type, "ProcessInfo") == 0) {
        keep(&self->process_info, record->fields);
    } else if (self->metrics) {
        add_metrics(self, record);
    } else if (record->block) {
        add_profile(self, record);
    }
}

static void destroy(struct encoder *encoder)
{
    struct otlp_encoder *self = (struct otlp_encoder *)encoder;
    jp_otlp_metrics_destroy(self->metrics);
    json_decref(self->defaults);
    json_decref(self->service);
    json_decref(self->process_info);
    json_decref(self->last);
    free(self);
}

static bool take_attribute(const char *key, const char *value, void *attributes)
{
    return json_object_set_new(attributes, key, jp_json_cstring(value)) == 0;
}

static struct encoder *create_profiles_encoder(const struct options *options)
{
    struct otlp_encoder *self = malloc(sizeof(*self));
    if (!self)
        return NULL;
    const char *service = getenv("OTEL_SERVICE_NAME");
    *self = (struct otlp_encoder){
        .encoder = {add, flush_metrics, .destroy = destroy},
        .defaults = json_object(),
        .service = service && *service ? jp_json_cstring(service) : NULL,
        .with_endpoints = options->export_endpoints,
    };
    const size_t bad =
        jp_otlp_read_pairs(getenv(ATTRIBUTES_VARIABLE), take_attribute, self->defaults);
    if (bad)
        status_warn("item %zu of " ATTRIBUTES_VARIABLE " is ignored; expected NAME=VALUE", bad);
    return &self->encoder;
}

static struct encoder *create_metrics_encoder(const struct options *options)
{
    struct otlp_encoder *self = (struct otlp_encoder *)create_profiles_encoder(options);
    if (!self)
        return NULL;
    self->metrics = jp_otlp_metrics_create();
    if (self->metrics)
        return &self->encoder;
    destroy(&self->encoder);
    return NULL;
}

static const char *address(const struct options *options)
{
    return options->otlp;
}

static bool same_labels(const struct options *a, const struct options *b)
{
    return a->export_endpoints == b->export_endpoints;
}

const struct route otlp_metrics_route = {
    .kind = "otlp",
    .address = address,
    .destination = open_metrics,
    .encoder = create_metrics_encoder,
    .remote = true,
};

const struct route otlp_profiles_route = {
    .kind = "otlpProfiles",
    .address = address,
    .same = same_labels,
    .destination = open_profiles,
    .encoder = create_profiles_encoder,
    .remote = true,
};
