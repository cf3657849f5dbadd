/* Where calls are added up: those of timed methods by the method's id, and then requests. */
#pragma once

#include "jvmpulse/clock.h"
#include "sampling/requests.h"
#include "support/cost.h"
#include "support/record_sink.h"

#include <stdbool.h>
#include <stddef.h>

#define TALLY_MAX_METHODS 10000
#define TALLY_IDS (TALLY_MAX_METHODS + ENDPOINT_IDS)
/* How long one drain waits, in all, for threads that were preempted while adding a call. */
#define TALLY_WRITER_TIMEOUT_NS (100 * JP_NANOS_PER_MILLI)

/* A call whose start time has this added to it is not counted. */
#define TALLY_UNCOUNTED_NS (INT64_C(1) << 62)

/* Starts as {0}. */
struct durations {
    int64_t count;
    int64_t sum_ns;
    int64_t min_ns;
    int64_t max_ns;
};

void durations_merge(struct durations *into, const struct durations *from);

struct tally {
    struct durations durations;
    int64_t thrown;
    struct jp_histogram histogram;
};

/* What JvmpulseProbe needs to add calls by itself. */
struct tally_layout {
    int64_t directory;
    int64_t stripes;
    int64_t lanes;
    int64_t bucket_steps;
};

/* The part of the option `memory` that the cells of hot methods and endpoints may take. */
static inline int64_t tally_cell_bytes(int64_t memory_bytes)
{
    return memory_share(memory_bytes, MEMORY_METHODS) / 3;
}

/* Call first; later calls do nothing. Returns 0 or -ENOMEM, after which nothing is counted. */
int tally_init(int64_t cell_bytes);
struct tally_layout tally_layout(void);

/* The memory that each id in use takes, without cells. */
size_t tally_bytes_per_method(void);

/* Any thread. `lane` is a number that stays the same for a thread and differs among most. */
void tally_add(uint32_t id, uint32_t lane, int64_t nanos, bool thrown);

/*
 * Takes the calls added since the last time; the caller frees the histogram. A cell whose writer
 * is held up past `deadline` (monotonic) keeps its calls for the next time, unless this is the
 * last.
 */
struct tally tally_take(uint32_t id, int64_t deadline, bool last);

/* Emits a latency record: `fields`, which it takes over, and the tally's figures. */
void tally_emit(const struct tally *tally, const char *type, json_t *fields,
                struct record_sink *sink);
