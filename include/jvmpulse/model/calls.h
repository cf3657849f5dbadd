/*
 * Profiles by duration. For each kind K that adds up, the kind `calls.K` holds the samples of the
 * requests and timed calls that ended in a window, each with the length of its call as a label.
 */
#pragma once

#include <stdint.h>

#define JP_CALLS_PREFIX "calls."

#define JP_LABEL_ENDPOINT "endpoint"
#define JP_LABEL_PEER "peer"
/* A timed method. The samples of a request itself lack it. */
#define JP_LABEL_CALL "call"
/* A result of jp_duration_floor(), in decimal. */
#define JP_LABEL_DURATION "duration"
/* In a SlowCalls record: the index of a sample's call. */
#define JP_LABEL_SLOW_CALL "slowCall"

/* The distance between the values of `duration` at this length: two digits, and 0.1 ms at least. */
static inline int64_t jp_duration_step(int64_t nanos)
{
    int64_t step = 100000;
    while (nanos / step >= 100)
        step *= 10;
    return step;
}

/* For 0 or more. */
static inline int64_t jp_duration_floor(int64_t nanos)
{
    return nanos - nanos % jp_duration_step(nanos);
}
