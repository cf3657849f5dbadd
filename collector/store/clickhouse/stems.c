/*
 * Each path has a bucket that its samples fill, and that leaks as its scope's samples go by. So it
 * stays full if the path has more than a fixed share of the scope, however busy that is. Paths that
 * share a bucket, and races between threads, only move a cut.
 */
#include "stems.h"

#include "jvmpulse/util.h"

#include <errno.h>
#include <stdatomic.h>

#define BUCKET_BITS 21
#define CLOCKS 4096
/* A sample in a bucket leaks away during this many of its scope. */
#define LEAK_SAMPLES 8000
#define COMMON_LEVEL (4 * LEAK_SAMPLES)
#define FULL_SAMPLES 16

struct path_counts {
    atomic_uint_least32_t clocks[CLOCKS]; /* Samples so far, by scope. */
    /* A clock's number, above the time on it at which the bucket is empty. */
    atomic_uint_least64_t buckets[(size_t)1 << BUCKET_BITS];
};

struct path_counts *path_counts_create(void)
{
    return calloc(1, sizeof(struct path_counts));
}

static uint32_t read_clock(struct path_counts *counts, uint64_t clock)
{
    return atomic_load_explicit(&counts->clocks[clock], memory_order_relaxed);
}

/* Returns the new level. */
static uint32_t fill(struct path_counts *counts, uint64_t scope, uint64_t id, double samples)
{
    const uint32_t full = FULL_SAMPLES * LEAK_SAMPLES;
    atomic_uint_least64_t *bucket = &counts->buckets[(id + scope) % JP_COUNT(counts->buckets)];
    const uint64_t before = atomic_load_explicit(bucket, memory_order_relaxed);
    const uint32_t left = (uint32_t)before - read_clock(counts, before >> 32);
    const uint32_t level =
        (uint32_t)JP_MIN((left > full ? 0 : left) + samples * LEAK_SAMPLES, full);
    const uint64_t clock = scope % CLOCKS;
    atomic_store_explicit(bucket, clock << 32 | (uint32_t)(read_clock(counts, clock) + level),
                          memory_order_relaxed);
    return level;
}

/* By node, with its subtree. A heavy sample counts for several. Returns the profile's samples. */
static double count_samples(const struct jp_block *block, double *samples)
{
    double count = 0;
    double weight = 1;
    for (size_t i = 0; i < block->samples.count; i++) {
        count += (double)jp_block_sample(block, i)->count;
        weight += (double)jp_block_sample(block, i)->weight;
    }
    for (size_t i = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        samples[sample->node] +=
            JP_MAX((double)sample->count, (double)sample->weight / weight * count);
    }
    for (size_t n = block->nodes.count - 1; n > JP_BLOCK_ROOT; n--)
        samples[jp_block_node(block, n)->parent] += samples[n];
    return count;
}

int stems_cut(struct path_counts *counts, uint64_t scope, const struct jp_block *block,
              const uint64_t *ids, uint32_t *ends)
{
    JP_AUTO_FREE double *samples = calloc(block->nodes.count, sizeof(*samples));
    JP_AUTO_FREE bool *is_common = calloc(block->nodes.count, sizeof(*is_common));
    if (!samples || !is_common)
        return -ENOMEM;
    const double count = count_samples(block, samples);
    counts->clocks[scope % CLOCKS] += (uint32_t)JP_MIN(count, LEAK_SAMPLES);
    is_common[JP_BLOCK_ROOT] = true;
    ends[JP_BLOCK_ROOT] = JP_BLOCK_ROOT;
    for (uint32_t n = 1; n < block->nodes.count; n++) {
        const uint32_t parent = jp_block_node(block, n)->parent;
        /* Filled under a rare path too, so that a whole stack can become common at once. */
        const uint32_t level = fill(counts, scope, ids[n], samples[n]);
        is_common[n] = is_common[parent] && level > COMMON_LEVEL;
        ends[n] = is_common[parent] ? n : ends[parent];
    }
    return 0;
}
