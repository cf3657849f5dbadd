/*
 * Requests, and calls of timed methods, as they end. From them come the endpoints' histograms, the
 * profiles by duration, and the list of slow calls.
 */
#pragma once

#include "calls/tally.h"
#include "jvmpulse/buffer.h"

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
 * `reader` gives the calling thread's current trace. It is asked, with no lock held, only for a
 * call that has no trace id and is about to be listed as slow. It may run Java code.
 */
void calls_set_trace_reader(struct trace_id (*reader)(JNIEnv *jni));

/* A request, or a call of a timed method, that has ended. */
struct ended_call {
    uint64_t request; /* 0 for a timed method. */
    int64_t java_id;  /* Of the thread that ran it; 0 if it ran on several. */
    int64_t start_ns;
    int64_t end_ns;
    uint32_t method;   /* A timed method's id. */
    uint32_t endpoint; /* A request's, or that of the request around a timed method; or 0. */
    bool thrown;
};

/* Where the tally adds it up. */
static inline uint32_t call_tally_id(const struct ended_call *call)
{
    return call->request ? TALLY_MAX_METHODS + call->endpoint : call->method;
}

/*
 * Counts a call of a timed method, on the thread that ends it. `may_run_java` is false where the
 * method is the JDK's own, and so may have left state on which other Java code relies half changed.
 */
void calls_method_ended(JNIEnv *jni, struct ended_call call, uint32_t lane, bool may_run_java);

/* Call first, and again at each start. Calls that wait for the window's end take up to `bytes`. */
void calls_start(JNIEnv *jni, int64_t bytes);

/*
 * For the window thread: moves to `out` the calls, as an array of struct ended_call, that have
 * ended since the last time and may have a sample.
 */
void calls_take_sampled(struct jp_buffer *out);
