/*
 * Emits the EndpointLatency records, and gathers the calls that have ended before the kinds drain.
 * Every sample of those calls is then in a table, or has been carried from an earlier window.
 */
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/calls/matching.h"
#include "profilers/calls/slow_calls.h"
#include "profilers/calls/spans.h"
#include "sampling/profiler.h"
#include "support/cost.h"
#include "support/status.h"

static void load(const struct options *options)
{
    samples_match_calls(&span_matcher);
    if (tally_init(tally_cell_bytes(options->memory_bytes)) != 0)
        status_off("endpoints", "memory ran out");
}

static void start(JNIEnv *jni, const struct options *options)
{
    const int64_t share = memory_share(options->memory_bytes, MEMORY_SAMPLES);
    calls_start(jni, share / 8);
    matching_limit(share / 16);
    sampled_calls.times_methods = options->methods.count > 0;
}

static void emit_latencies(const struct window *window, struct record_sink *sink)
{
    const int64_t deadline = jp_monotonic_nanos() + TALLY_WRITER_TIMEOUT_NS;
    const uint32_t last = endpoint_last();
    for (uint32_t id = ENDPOINT_OTHER; id <= last; id++) {
        struct tally tally = tally_take(TALLY_MAX_METHODS + id, deadline, window->final);
        if (id == ENDPOINT_OTHER)
            status_dropped("endpointNames", (uint64_t)tally.durations.count);
        if (tally.durations.count)
            tally_emit(&tally, "EndpointLatency",
                       json_pack("{so sI sI}", "endpoint", jp_json_cstring(endpoint_name(id)),
                                 "startMillis", (json_int_t)window->start_ms, "endMillis",
                                 (json_int_t)window->end_ms),
                       sink);
        jp_histogram_free(&tally.histogram);
    }
    status_dropped("requestLabels", atomic_exchange(&unbound_requests, 0));
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    emit_latencies(window, sink);
    /* In this order, since a call is kept as sampled before it is listed as slow. */
    slow_calls_take();
    JP_AUTO_BUFFER struct jp_buffer ended = {0};
    const int64_t taken_ns = jp_monotonic_nanos();
    calls_take_sampled(&ended);
    spans_renew(JP_ITEMS(ended, struct ended_call), JP_LENGTH(ended, struct ended_call), taken_ns);
    slow_calls_ask_for_samples();
}

const struct profiler calls_profiler = {
    .name = "calls",
    .load = load,
    .start = start,
    .drain = drain,
};
