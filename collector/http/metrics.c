#include "metrics.h"

#include "kafka/kafka.h"
#include "store/resolutions.h"
#include "store/store.h"

#include <inttypes.h>

static const char *route_name(int route)
{
    static const char *const names[ROUTE_FIRST_QUERY] = {
        [ROUTE_OTHER] = "other",
        [ROUTE_INGEST] = "ingest",
        [ROUTE_RUNS] = "runs",
        [ROUTE_PROBES] = "probes",
        [ROUTE_SESSION] = "session",
        [ROUTE_HEALTH] = "healthz",
        [ROUTE_METRICS] = "metrics",
        [ROUTE_PAGE] = "page",
        [ROUTE_DECLARATIONS] = "declarations",
        [ROUTE_RESOLUTIONS] = "resolutions",
    };
    return route < ROUTE_FIRST_QUERY ? names[route]
                                     : query_catalog[route - ROUTE_FIRST_QUERY]->name;
}

void metrics_count_reply(struct metrics *metrics, enum route_id route, unsigned status)
{
    metrics->replies[route][status - METRICS_FIRST_STATUS]++;
}

static void put_heading(struct jp_buffer *out, const char *name, const char *type, const char *help)
{
    jp_buffer_printf(out, "# HELP jvmpulse_%s %s\n# TYPE jvmpulse_%s %s\n", name, help, name, type);
}

static void put_sample(struct jp_buffer *out, const char *name, const char *labels, uint64_t value)
{
    jp_buffer_printf(out, "jvmpulse_%s%s %" PRIu64 "\n", name, labels, value);
}

static void put_replies(const struct metrics *metrics, struct jp_buffer *out)
{
    put_heading(out, "http_requests_total", "counter", "Requests answered.");
    for (int route = 0; route < ROUTE_COUNT; route++) {
        for (int i = 0; i < METRICS_STATUS_COUNT; i++) {
            const uint64_t count = metrics->replies[route][i];
            if (count == 0)
                continue;
            jp_buffer_printf(out,
                             "jvmpulse_http_requests_total{route=\"%s\",code=\"%d\"} %" PRIu64 "\n",
                             route_name(route), METRICS_FIRST_STATUS + i, count);
        }
    }
}

static void put_ingest(const struct metrics *metrics, struct jp_buffer *out)
{
    const char *name = "ingest_bytes_total";
    put_heading(out, name, "counter", "Bytes of accepted batches, as sent.");
    put_sample(out, name, "", metrics->received_bytes);

    name = "ingest_records_total";
    put_heading(out, name, "counter", "Records in accepted batches, by what became of them.");
    put_sample(out, name, "{outcome=\"stored\"}", metrics->stored_records);
    put_sample(out, name, "{outcome=\"duplicate\"}", metrics->duplicate_records);
    put_sample(out, name, "{outcome=\"expired\"}", metrics->expired_records);
}

/* A store that cannot be read leaves these out, and the rest of the scrape as it is. */
static void put_resolutions(struct store *store, struct jp_buffer *out)
{
    struct resolutions resolutions;
    struct jp_error ignored;
    if (resolutions_survey(store, &resolutions, &ignored) != 0)
        return;
    const char *name = "store_oldest_timestamp_seconds";
    put_heading(out, name, "gauge", "The first minute that the store holds at each resolution.");
    for (size_t i = 0; i < JP_COUNT(resolutions.items); i++) {
        const struct reach *item = &resolutions.items[i];
        if (item->from_millis >= 0)
            jp_buffer_printf(out, "jvmpulse_%s{resolution=\"%s\"} %" PRId64 "\n", name, item->name,
                             item->from_millis / 1000);
    }

    name = "rollup_backlog_slots";
    put_heading(out, name, "gauge", "Slots that have ended, and whose rollups are not up to date.");
    put_sample(out, name, "", (uint64_t)resolutions.backlog_slots);
}

static void put_store(struct store *store, struct jp_buffer *out)
{
    struct store_usage usage;
    store_usage(store, &usage);

    const char *name = "store_size_bytes";
    put_heading(out, name, "gauge", "Bytes that the store takes on disk.");
    put_sample(out, name, "", usage.disk_bytes);

    name = "store_removed_records_total";
    put_heading(out, name, "counter", "Records removed, by the limit that removed them.");
    put_sample(out, name, "{limit=\"retain\"}", usage.removed_for_age);
    put_sample(out, name, "{limit=\"max_size\"}", usage.removed_for_size);

    if (!usage.is_unreachable)
        put_resolutions(store, out);
}

void metrics_render(const struct metrics *metrics, struct store *store, struct jp_buffer *out)
{
    put_heading(out, "build_info", "gauge", "The collector's version.");
    put_sample(out, "build_info", "{version=\"" JP_VERSION "\"}", 1);
    put_replies(metrics, out);
    put_ingest(metrics, out);
    put_store(store, out);
}

void metrics_render_kafka(const struct kafka *kafka, struct jp_buffer *out)
{
    const struct kafka_tally *tally = &kafka->tally;
    const char *name = "kafka_published_records_total";
    put_heading(out, name, "counter", "Messages that a broker has confirmed.");
    put_sample(out, name, "", tally->published);

    name = "kafka_errors_total";
    put_heading(out, name, "counter", "Failures to connect or to publish, which are tried again.");
    put_sample(out, name, "", tally->errors);

    name = "kafka_outbox_records";
    put_heading(out, name, "gauge", "Records that wait for Kafka.");
    put_sample(out, name, "", tally->outbox_records);

    name = "kafka_outbox_size_bytes";
    put_heading(out, name, "gauge", "Bytes of the outbox that are in use.");
    put_sample(out, name, "", tally->outbox_bytes);

    put_heading(out, "kafka_dropped_records_total", "counter", "Records that Kafka will not get.");
    for (int loss = 0; loss < KAFKA_LOSS_COUNT; loss++)
        jp_buffer_printf(out, "jvmpulse_kafka_dropped_records_total{reason=\"%s\"} %" PRIu64 "\n",
                         kafka_loss_name(loss), (uint64_t)tally->lost[loss]);
}
