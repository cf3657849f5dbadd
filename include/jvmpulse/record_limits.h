/* How much a record may hold. docs/collector.md states these limits to users. */
#pragma once

#include "jvmpulse/record.h"

#define JP_MAX_NESTING 64
#define JP_MAX_VALUES 1000000
#define JP_MAX_CONTAINERS 250000 /* Arrays and objects, which cost several times a number. */
#define JP_MAX_LABELS 256
/* Key and value together. A process's label can be as long as the agent's config file. */
#define JP_MAX_PROCESS_LABEL_BYTES ((size_t)1 << 20)
#define JP_MAX_SAMPLE_LABEL_BYTES ((size_t)64 << 10)
/* A class's and a method's name have 128 KiB together at most. */
#define JP_MAX_FRAME_BYTES ((size_t)1 << 20)
#define JP_MAX_STACK_DEPTH 32768

struct jp_decoded_profile;

struct jp_json_extent {
    size_t nesting;
    size_t values;
    size_t containers;
    size_t footprint; /* About how many bytes the parsed form takes. */
};

/* Allocates nothing. The text need not be valid: a parser builds no more than this says. */
struct jp_json_extent jp_json_measure(const char *text, size_t size);

/* Each returns 0 or a failure that names the limit: -E2BIG, or -EINVAL for nesting. */
int jp_limit_json(const struct jp_json_extent *extent, struct jp_error *error);
int jp_limit_labels(json_t *labels, size_t max_bytes, struct jp_error *error);
int jp_limit_depth(size_t depth, struct jp_error *error);
int jp_limit_frame(size_t bytes, struct jp_error *error);
/* May also return -ENOMEM. */
int jp_limit_profile(const struct jp_decoded_profile *profile, struct jp_error *error);
