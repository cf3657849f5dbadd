/* What the collector makes of profiles by duration; see jvmpulse/model/calls.h. */
#pragma once

#include "jvmpulse/model/calls.h"

#include <stdbool.h>

/* The K of `calls.K`. Any other kind is returned as it is. */
const char *kind_without_prefix(const char *kind);

static inline bool kind_is_of_calls(const char *kind)
{
    return kind_without_prefix(kind) != kind;
}

/* The value of a `duration` label, or -1 if it is no number of nanoseconds. */
int64_t duration_parse(const char *label);

/* A large rollup knows durations only in ten steps for each power of ten. These round to those. */
int64_t duration_coarse_floor(int64_t nanos);
int64_t duration_coarse_ceiling(int64_t nanos);
