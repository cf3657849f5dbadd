/* The collector's own figures, in Prometheus's text format. */
#pragma once

#include "jvmpulse/buffer.h"

#include <stdatomic.h>

#define METRICS_FIRST_STATUS 200
#define METRICS_STATUS_COUNT 400

enum route_id {
    ROUTE_OTHER,
    ROUTE_INGEST,
    ROUTE_PROCESSES,
    ROUTE_RECORDS,
    ROUTE_METHODS,
    ROUTE_PROFILE,
    ROUTE_DIFF,
    ROUTE_TIMELINE,
    ROUTE_LABELS,
    ROUTE_APPLICATION,
    ROUTE_RUNS,
    ROUTE_PROBES,
    ROUTE_SESSION,
    ROUTE_HEALTH,
    ROUTE_METRICS,
    ROUTE_PAGE,
    ROUTE_COUNT,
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
