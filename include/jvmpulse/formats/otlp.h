/* Records as the bodies of OTLP/HTTP requests: protobuf in gzip. See docs/opentelemetry.md. */
#pragma once

#include "jvmpulse/formats/json.h"
#include "jvmpulse/model/block.h"
#include "jvmpulse/model/histogram.h"

#include <jansson.h>

/* Past about this many bytes before gzip, the remaining metrics go in another request. */
#define JP_OTLP_REQUEST_BYTES ((size_t)2 << 20)

/*
 * Calls `take` for each item of a list such as OTEL_RESOURCE_ATTRIBUTES, "k=v, k=v", trimmed and
 * percent-decoded. Returns the place, from 1, of the first item that is malformed or that `take`
 * refused, or else 0. The other items are taken all the same.
 */
size_t jp_otlp_read_pairs(const char *list,
                          bool (*take)(const char *key, const char *value, void *context),
                          void *context);

/*
 * The resource's attributes, in rising precedence: what `process_info` (may be NULL) and the
 * record's common fields tell, then `defaults`, the record's labels, and `overrides`.
 */
json_t *jp_otlp_resource(const json_t *record, const json_t *process_info, json_t *defaults,
                         json_t *overrides);

/* Gathers the points of one request. */
struct jp_otlp_metrics;

struct jp_otlp_metrics *jp_otlp_metrics_create(void);
void jp_otlp_metrics_destroy(struct jp_otlp_metrics *metrics);
/*
 * False if the record gives no point. `histogram` is that of a latency record. Sums since the start
 * count from `process_start_millis`.
 */
bool jp_otlp_metrics_add(struct jp_otlp_metrics *metrics, const char *type, const json_t *record,
                         const struct jp_histogram *histogram, int64_t process_start_millis);
size_t jp_otlp_metrics_bytes(const struct jp_otlp_metrics *metrics);
/* Appends the request, or sets `out->failed`, and leaves `metrics` empty. */
void jp_otlp_metrics_take(struct jp_otlp_metrics *metrics, json_t *resource, struct jp_buffer *out);

/* One block, on its way into requests that each stay within Pyroscope's default limits. */
struct jp_otlp_parts {
    const struct jp_block *block;
    const char *run; /* May be NULL. */
    json_t *resource;
    bool with_endpoints;
    size_t next_sample; /* Starts as 0. No part is left once it is the number of samples. */
};

/* Appends the next request, or sets `out->failed`. The part ends when the block does. */
void jp_otlp_next_part(struct jp_otlp_parts *parts, int64_t start_millis, struct jp_buffer *out);

/* What a reply says. It is all zeros if the body cannot be read. */
struct jp_otlp_reply {
    uint64_t rejected; /* Points or profiles, in a reply of success. */
    char message[256]; /* On one line. */
};

struct jp_otlp_reply jp_otlp_read_reply(const void *body, size_t size, bool success);
