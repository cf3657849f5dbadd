/*
 * Requests, and calls of timed methods, as they end. From them come the endpoints' histograms, the
 * profiles by duration, and the list of slow calls.
 */
#pragma once

#include "calls/ended_call.h"
#include "jvmpulse/buffer.h"

#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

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
