/* Where a source of records puts them. */
#pragma once

#include "jvmpulse/model/block.h"
#include "jvmpulse/model/histogram.h"

#include <jansson.h>

/* Why a window is drained without entering the JVM. */
enum window_report {
    REPORT_NONE,
    REPORT_FULL_HEAP, /* Nothing says that the process will end. */
    REPORT_FATAL_ERROR,
    REPORT_CRASH, /* The C library's own allocations may hang. */
};

/*
 * The time since the last drain. Windows follow each other without gap. One ends at each multiple
 * of `interval`, at each multiple of `method_window` while methods are timed, sooner under memory
 * pressure, at a change of settings, and at a stop or exit.
 */
struct window {
    int64_t start_ms;
    int64_t end_ms;
    bool ends_method_window; /* Also at exit. */
    int64_t method_window_start_ms;
    bool final;
    bool heap_exhausted; /* An OutOfMemoryError of the heap ends it. */
    enum window_report report;
};

/* Samples and histograms stay typed until a destination writes them in its own format. */
struct record {
    const char *type;
    json_t *fields;                       /* NULL when memory ran out. */
    const struct jp_block *block;         /* Of a Profile or SlowCalls; otherwise NULL. */
    const struct jp_histogram *histogram; /* Of a MethodLatency or EndpointLatency. */
    bool only_as_json;                    /* It repeats samples that the other formats have had. */
};

struct record_sink {
    /* Takes over the fields and adds the common ones. It borrows the rest during the call. */
    void (*emit)(struct record_sink *sink, struct record record);
};

static inline void sink_emit(struct record_sink *sink, const char *type, json_t *fields)
{
    sink->emit(sink, (struct record){.type = type, .fields = fields});
}

/* A NULL block, or one that has failed, is counted as lost. */
static inline void sink_emit_block(struct record_sink *sink, const struct jp_block *block)
{
    const bool is_whole = block && !jp_block_failed(block);
    sink->emit(sink, (struct record){"Profile", is_whole ? json_object() : NULL, .block = block});
}
