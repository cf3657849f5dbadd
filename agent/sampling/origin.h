/*
 * Where in the application's work a sample was taken: on which thread, when, and for which request.
 * The window thread matches origins with the calls that have ended; see calls/calls.h.
 */
#pragma once

#include "jvm/threads.h"

/* A plain value, which whoever keeps a sample for later copies. {0} is outside all calls. */
struct origin {
    int64_t java_id;   /* Thread.tid, which for a carrier is that of its virtual thread. */
    int64_t nanos;     /* Monotonic; 0 unless methods are timed. */
    uint64_t request;  /* Or 0. */
    uint32_t endpoint; /* As far as it was known. It gives the sample its label `endpoint`. */
    uint32_t halvings; /* In its calls the sample stands for 2^halvings; see origin_thin(). */
};

/*
 * Signal-safe, and for any thread; accepts NULL. It also tells the thread's open calls that they
 * have a sample, so that they report their end. For another thread, call it before the stack is
 * read.
 */
struct origin origin_of(const struct thread *thread);

/* The same for a thread that need not be on a carrier. */
struct origin origin_of_java_id(int64_t java_id);

/*
 * The same without telling the calls, for a thread that is still inside them when it passes the
 * origin to sample_record() or origin_thin(). Those tell them, unless they thin the sample out.
 */
struct origin origin_unmarked(const struct thread *thread);

/* Signal-safe. The Java id of what runs on this thread now, or 0 if that cannot be read. */
int64_t origin_java_id(const struct thread *thread);

/* Keeps only the endpoint, for a weight that was gathered over several calls. */
static inline struct origin origin_without_call(struct origin origin)
{
    return (struct origin){.endpoint = origin.endpoint};
}

/*
 * Signal-safe. A sample that weighs less than `least` keeps its call only by chance, and then
 * stands there for those that did not. The origin is marked if it has kept its call.
 */
struct origin origin_thin(struct origin origin, uint64_t weight, uint64_t least);

/*
 * What origin_of() leaves for calls to find as they end. Marks only rise and are shared, so a call
 * may be told of a sample that is another's, but never misses its own.
 */
#define SAMPLED_MARKS 4096

extern struct sampled_calls {
    _Atomic int64_t threads[SAMPLED_MARKS];  /* By Java id: the time of the latest sample. */
    _Atomic int64_t requests[SAMPLED_MARKS]; /* By request: the highest with a sample. */
    _Atomic bool times_methods;
} sampled_calls;

static inline bool request_was_sampled(uint64_t request)
{
    return sampled_calls.requests[request % SAMPLED_MARKS] >= (int64_t)request;
}

/* JvmpulseProbe.java makes the same test. */
static inline bool thread_was_sampled_since(int64_t java_id, int64_t nanos)
{
    return sampled_calls.threads[(uint64_t)java_id % SAMPLED_MARKS] >= nanos;
}
