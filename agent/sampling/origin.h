/*
 * Where in the application's work a sample was taken: on which thread, when, and for which request.
 * The window thread matches origins with the calls that have ended; see calls/calls.h.
 */
#pragma once

#include "jvm/threads.h"

/* A plain value, which whoever keeps a sample for later copies. {0} is outside all calls. */
struct origin {
    int64_t java_id;   /* Thread.tid, which for a carrier is that of its virtual thread. */
    int64_t nanos;     /* Monotonic. */
    uint64_t request;  /* Or 0. */
    uint32_t endpoint; /* As far as it was known. It gives the sample its label `endpoint`. */
};

/*
 * Signal-safe, and for any thread; accepts NULL. It also tells the thread's open calls that they
 * have a sample, so that they report their end. For another thread, call it before the stack is
 * read.
 */
struct origin origin_of(const struct thread *thread);

/* The same for a thread that need not be on a carrier. */
struct origin origin_of_java_id(int64_t java_id);

/* Signal-safe. The Java id of what runs on this thread now, or 0 if that cannot be read. */
int64_t origin_java_id(const struct thread *thread);

/* Keeps only the endpoint, for a weight that was gathered over several calls. */
static inline struct origin origin_without_call(struct origin origin)
{
    return (struct origin){.endpoint = origin.endpoint};
}
