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
    uint32_t halvings; /* Set by sample_record(): in its calls it stands for 2^halvings samples. */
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
 * Its two halves. A thread that records its own sample at once needs only the first:
 * sample_record() then tells the calls, unless it thins the sample out.
 */
struct origin origin_unmarked(const struct thread *thread);
struct origin origin_mark(struct origin origin);

/* Signal-safe. The Java id of what runs on this thread now, or 0 if that cannot be read. */
int64_t origin_java_id(const struct thread *thread);

/* Keeps only the endpoint, for a weight that was gathered over several calls. */
static inline struct origin origin_without_call(struct origin origin)
{
    return (struct origin){.endpoint = origin.endpoint};
}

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
