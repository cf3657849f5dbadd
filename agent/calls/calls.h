/*
 * Requests, and calls of timed methods, as they end. From them come the endpoints' histograms, the
 * profiles by duration, and the list of slow calls.
 */
#pragma once

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

/* The 128 bits of a W3C trace id. {0} is none. */
struct trace_id {
    uint64_t high;
    uint64_t low;
};

struct request_end {
    uint64_t request;  /* From request_new_id(). */
    uint32_t endpoint; /* From endpoint_named(). */
    int64_t java_id;   /* Of the calling thread. */
    int64_t start_ns;  /* By System.nanoTime(). */
    int64_t end_ns;
    bool thrown;
    struct trace_id trace;
};

/*
 * Counts a request, whether or not a thread could be bound to it. Call it once, on any Java thread,
 * after the last request_unbind().
 */
void calls_request_ended(JNIEnv *jni, const struct request_end *end);

/*
 * `reader` gives the calling thread's current trace. It is asked, with no lock held, only for a call
 * that has no trace id and is about to be listed as slow. It may run Java code.
 */
void calls_set_trace_reader(struct trace_id (*reader)(JNIEnv *jni));
