/* Pushes profiles to Pyroscope: one request for each part of each kind's window. */
#include "push.pb-c.h"
#include "ship/endpoint.h"
#include "ship/pyroscope/labels.h"
#include "ship/pyroscope/parts.h"
#include "ship/routes.h"
#include "support/status.h"

#include <string.h>

#define KIND "pyroscope"
#define OWN_ERROR "{\"code\":\""
#define UNTIMELY "is outside of ingestion window"

enum {
    QUOTED_BYTES = 240
};

struct pyroscope {
    struct encoder encoder;
    bool labels_samples;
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
    json_auto_t *labels = pyroscope_series_labels(record->fields, block->kind.pyroscope_name);
    if (!labels)
        return false;
    struct parts parts = {block, .labels_samples = pyroscope->labels_samples};
    while (parts.next_sample < block->samples.count) {
        const int64_t start = encoder_date_part(&pyroscope->encoder, block);
        JP_AUTO_BUFFER struct jp_buffer pprof = {0};
        if (pyroscope_next_part(&parts, start, &pprof) != 0)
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
           a->pyroscope_sample_labels == b->pyroscope_sample_labels;
}

const struct route pyroscope_route = {
    .kind = KIND,
    .address = address,
    .same = same,
    .destination = open_destination,
    .encoder = open_encoder,
    .remote = true,
};
