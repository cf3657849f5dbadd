#include "jvmpulse/model/histogram.h"

#include "jvmpulse/util.h"

#include <errno.h>
#include <math.h>
#include <stdbool.h>

void jp_histogram_free(struct jp_histogram *histogram)
{
    free(histogram->counts);
    *histogram = (struct jp_histogram){0};
}

int32_t jp_histogram_index(int64_t nanos)
{
    const int32_t per_octave = 1 << JP_HISTOGRAM_SCALE;
    const int32_t octave = 63 - __builtin_clzll((uint64_t)nanos);
    const long double within = log2l(ldexpl((long double)nanos, -octave));
    return octave * per_octave + (int32_t)ceill(within * per_octave) - 1;
}

static uint64_t add_counts(uint64_t a, uint64_t b)
{
    return JP_MIN(a + b, (uint64_t)INT64_MAX);
}

static int32_t bucket_at_scale(const struct jp_histogram *histogram, uint32_t slot, int32_t scale)
{
    return (histogram->offset + (int32_t)slot) >> (histogram->scale - scale);
}

static void add_buckets(struct jp_histogram *into, const struct jp_histogram *from)
{
    for (uint32_t slot = 0; slot < from->length; slot++) {
        uint64_t *count = &into->counts[bucket_at_scale(from, slot, into->scale) - into->offset];
        *count = add_counts(*count, from->counts[slot]);
    }
}

/* Gives `into` a scale and range in which the buckets of `from`, at least one, fit too. */
static int make_room(struct jp_histogram *into, const struct jp_histogram *from)
{
    const struct jp_histogram *own = into->length ? into : from;
    int32_t scale = JP_MIN(own->scale, from->scale);
    int32_t first = JP_MIN(bucket_at_scale(own, 0, scale), bucket_at_scale(from, 0, scale));
    int32_t last = JP_MAX(bucket_at_scale(own, own->length - 1, scale),
                          bucket_at_scale(from, from->length - 1, scale));
    for (; last - first >= JP_HISTOGRAM_MAX_BUCKETS; scale--) {
        first >>= 1;
        last >>= 1;
    }
    struct jp_histogram wider = {scale, first, (uint32_t)(last - first + 1), into->zero_count,
                                 NULL};
    if (scale == into->scale && wider.length == into->length)
        return 0;
    wider.counts = calloc(wider.length, sizeof(*wider.counts));
    if (!wider.counts)
        return -ENOMEM;
    add_buckets(&wider, into);
    free(into->counts);
    *into = wider;
    return 0;
}

int jp_histogram_merge(struct jp_histogram *into, const struct jp_histogram *from)
{
    if (from->length && make_room(into, from) < 0)
        return -ENOMEM;
    add_buckets(into, from);
    into->zero_count = add_counts(into->zero_count, from->zero_count);
    return 0;
}

int jp_histogram_record(struct jp_histogram *histogram, int64_t nanos)
{
    if (nanos > 0) {
        uint64_t count = 1;
        const struct jp_histogram bucket = {JP_HISTOGRAM_SCALE, jp_histogram_index(nanos), 1, 0,
                                            &count};
        return jp_histogram_merge(histogram, &bucket);
    }
    histogram->zero_count = add_counts(histogram->zero_count, 1);
    return 0;
}

uint64_t jp_histogram_count(const struct jp_histogram *histogram)
{
    uint64_t total = histogram->zero_count;
    for (uint32_t slot = 0; slot < histogram->length; slot++)
        total = add_counts(total, histogram->counts[slot]);
    return total;
}

/* The harmonic mean of the bounds, which is off by the same share from both. */
static double bucket_value(int32_t index, int32_t scale)
{
    const double octaves = ldexp(1, -scale);
    return exp2(index * octaves) * 2 / (1 + exp2(-octaves));
}

double jp_histogram_quantile(const struct jp_histogram *histogram, double quantile)
{
    const double total = (double)jp_histogram_count(histogram);
    /* The factor keeps a product such as 0.07 * 100 from rounding up past its whole number. */
    const double rank = fmax(1, ceil(fmin(quantile, 1) * total * (1 - 1e-15)));
    uint64_t seen = histogram->zero_count;
    if ((double)seen >= rank)
        return 0;
    for (uint32_t slot = 0; slot < histogram->length; slot++) {
        seen = add_counts(seen, histogram->counts[slot]);
        if ((double)seen >= rank)
            return bucket_value(histogram->offset + (int32_t)slot, histogram->scale);
    }
    return 0;
}
