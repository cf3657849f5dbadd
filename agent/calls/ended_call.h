/* What is known of a call once it has ended. */
#pragma once

#include "calls/tally.h"

/* The 128 bits of a W3C trace id. {0} is none. */
struct trace_id {
    uint64_t high;
    uint64_t low;
};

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
