/*
 * A histogram as {"scale", "zeroCount", "offset", "bucketCounts": [...]}, where bucketCounts[0] is
 * bucket `offset`.
 */
#pragma once

#include "jvmpulse/model/histogram.h"

#include <jansson.h>

/* NULL when memory runs out. */
json_t *jp_histogram_to_json(const struct jp_histogram *histogram);

/*
 * Fills `out`, which must hold no buckets. Returns 0, or -EINVAL or -ENOMEM with `*error` set to a
 * literal that names the cause.
 */
int jp_histogram_from_json(const json_t *json, struct jp_histogram *out, const char **error);
