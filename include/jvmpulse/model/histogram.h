/*
 * An OpenTelemetry exponential histogram over nanoseconds.
 *
 * With base = 2^(2^-scale), bucket i holds the values in (base^i, base^(i+1)].
 */
#pragma once

#include <stdint.h>

/* The agent's scale: the coarsest at which every quantile is within 5%. */
#define JP_HISTOGRAM_SCALE 3
/* Holds any int64_t at that scale. A histogram that would grow wider lowers its scale. */
#define JP_HISTOGRAM_MAX_BUCKETS 512

/* Starts as {0}. Until it has a bucket, it takes the scale of what is added. */
struct jp_histogram {
    int32_t scale;
    int32_t offset;
    uint32_t length;
    uint64_t zero_count;
    uint64_t *counts;
};

/* Leaves the histogram empty and usable. */
void jp_histogram_free(struct jp_histogram *histogram);

/* The bucket of a positive value at JP_HISTOGRAM_SCALE, from -1 to 503. */
int32_t jp_histogram_index(int64_t nanos);

/* These return 0 or -ENOMEM, and change nothing on failure. Counts stop at INT64_MAX. */
int jp_histogram_record(struct jp_histogram *histogram, int64_t nanos);
/* The result has the coarser of the two scales. */
int jp_histogram_merge(struct jp_histogram *into, const struct jp_histogram *from);

uint64_t jp_histogram_count(const struct jp_histogram *histogram);

/*
 * The value of rank ceil(quantile * count), off by 4.4% at most at JP_HISTOGRAM_SCALE; 0 if the
 * histogram is empty. A caller that knows the minimum and maximum should clamp to them.
 */
double jp_histogram_quantile(const struct jp_histogram *histogram, double quantile);
