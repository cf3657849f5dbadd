/*
 * Keeps the agent's CPU time within the option `budget`. While the agent is over that limit, the
 * costliest kind of sampling is thinned: its rate is halved, and its samples weigh twice as much.
 */
#pragma once

#include "profilers/profiler.h"

#include <stdatomic.h>

enum thinned_kind {
    THIN_CPU,
    THIN_WALL,
    THIN_ALLOC,
    THINNED_KINDS
};

extern struct kind_overhead {
    _Atomic int64_t cpu_ns;
    _Atomic uint32_t halvings;
} kind_overheads[THINNED_KINDS];

/* Signal-safe. Attributes CPU time to a kind. The caller must count it in cost.h too. */
static inline void overhead_limit_charge(enum thinned_kind kind, int64_t cpu_ns)
{
    atomic_fetch_add_explicit(&kind_overheads[kind].cpu_ns, cpu_ns, memory_order_relaxed);
}

/* By how much to multiply the period that the kind's option sets. */
static inline int64_t overhead_limit_factor(enum thinned_kind kind)
{
    return INT64_C(1) << kind_overheads[kind].halvings;
}

/* The decision, which reads no clock. */

/* The agent's CPU time during one step, as shares of a core. */
struct overhead {
    double seconds; /* The length of the step. */
    double limit;
    double kinds[THINNED_KINDS];
    double other; /* What thinning does not lower at once, such as the work at a window's end. */
};

/* Starts as zeros. */
struct thinning {
    uint32_t halvings[THINNED_KINDS];
    double excess_seconds; /* CPU time above the limit, less what was saved since. */
    double average_other;
    double seconds_with_room; /* For how long a thinned kind could have doubled its rate. */
};

void overhead_limit_step(struct thinning *thinning, struct overhead overhead);
