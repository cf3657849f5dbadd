#include "jvmpulse/formats/histogram_json.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

/* OpenTelemetry's range. */
enum {
    MIN_SCALE = -10,
    MAX_SCALE = 20
};

json_t *jp_histogram_to_json(const struct jp_histogram *histogram)
{
    json_auto_t *counts = json_array();
    for (uint32_t slot = 0; slot < histogram->length; slot++)
        if (json_array_append_new(counts, json_integer((json_int_t)histogram->counts[slot])) < 0)
            return NULL;
    return json_pack("{si sI si sO}", "scale",
                     histogram->length ? histogram->scale : JP_HISTOGRAM_SCALE, "zeroCount",
                     (json_int_t)histogram->zero_count, "offset",
                     histogram->length ? histogram->offset : 0, "bucketCounts", counts);
}

static bool is_between(const json_t *value, json_int_t lowest, json_int_t highest)
{
    return json_is_integer(value) && json_integer_value(value) >= lowest &&
           json_integer_value(value) <= highest;
}

static const char *find_fault(const json_t *json)
{
    if (!json_is_object(json))
        return "histogram is not an object";
    if (!is_between(json_object_get(json, "scale"), MIN_SCALE, MAX_SCALE))
        return "histogram.scale is not an integer from -10 to 20";
    if (!is_between(json_object_get(json, "zeroCount"), 0, INT64_MAX))
        return "histogram.zeroCount is not a count";
    const json_t *counts = json_object_get(json, "bucketCounts");
    const size_t length = json_array_size(counts);
    if (!json_is_array(counts) || length > JP_HISTOGRAM_MAX_BUCKETS)
        return "histogram.bucketCounts is not an array of at most 512 counts";
    for (size_t slot = 0; slot < length; slot++)
        if (!is_between(json_array_get(counts, slot), 0, INT64_MAX))
            return "histogram.bucketCounts holds something that is not a count";
    const int scale = (int)json_integer_value(json_object_get(json, "scale"));
    const json_int_t limit = (json_int_t)ceil(ldexp(64, scale));
    if (!is_between(json_object_get(json, "offset"), -limit, limit - (json_int_t)length))
        return "histogram.offset is not an integer that keeps the buckets within 2^64 nanoseconds";
    return NULL;
}

int jp_histogram_from_json(const json_t *json, struct jp_histogram *out, const char **error)
{
    *out = (struct jp_histogram){0};
    *error = find_fault(json);
    if (*error)
        return -EINVAL;
    const json_t *counts = json_object_get(json, "bucketCounts");
    const size_t length = json_array_size(counts);
    if (length && !(out->counts = calloc(length, sizeof(*out->counts)))) {
        *error = "out of memory";
        return -ENOMEM;
    }
    out->length = (uint32_t)length;
    out->scale = (int32_t)json_integer_value(json_object_get(json, "scale"));
    out->offset = (int32_t)json_integer_value(json_object_get(json, "offset"));
    out->zero_count = (uint64_t)json_integer_value(json_object_get(json, "zeroCount"));
    for (size_t slot = 0; slot < length; slot++)
        out->counts[slot] = (uint64_t)json_integer_value(json_array_get(counts, slot));
    return 0;
}
