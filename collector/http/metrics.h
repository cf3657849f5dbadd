/* The collector's own figures, in Prometheus's text format. */
#pragma once

#include "jvmpulse/buffer.h"
#include "render/catalog.h"

#include <stdatomic.h>

#define METRICS_FIRST_STATUS 200
#define METRICS_STATUS_COUNT 400

enum route_id {
    ROUTE_OTHER,
    ROUTE_INGEST,
    ROUTE_RUNS,
    ROUTE_PROBES,
    ROUTE_DECLARATIONS,
    ROUTE_RESOLUTIONS,
    ROUTE_SESSION,
    ROUTE_HEALTH,
    ROUTE_METRICS,
    ROUTE_PAGE,
    ROUTE_FIRST_QUERY, /* Each query has this plus its index in the catalog. */
    ROUTE_COUNT = ROUTE_FIRST_QUERY + QUERY_COUNT,
};

struct kafka;
struct store;

/* Starts as {0}, and counts from the start of the process. */
struct metrics {
    atomic_uint_least64_t replies[ROUTE_COUNT][METRICS_STATUS_COUNT];
    atomic_uint_least64_t received_bytes;
    atomic_uint_least64_t stored_records;
    atomic_uint_least64_t duplicate_records;
    atomic_uint_least64_t expired_records;
};

void metrics_count_reply(struct metrics *metrics, enum route_id route, unsigned status);
void metrics_render(const struct metrics *metrics, struct store *store, struct jp_buffer *out);
void metrics_render_kafka(const struct kafka *kafka, struct jp_buffer *out);
