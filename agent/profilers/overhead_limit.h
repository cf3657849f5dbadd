/*
 * Keeps the agent's CPU time within the option `budget`. While the agent is over that limit, the
 * costliest kind of sampling is thinned: its rate is halved, and its samples weigh twice as much.
 * A kind that is never charged is never thinned.
 */
#pragma once

#include "jvmpulse/model/kind.h"
#include "sampling/profiler.h"

#include <stdatomic.h>

extern struct kind_overhead {
    _Atomic int64_t cpu_ns;
    _Atomic uint32_t halvings;
} kind_overheads[JP_KIND_COUNT];

/* Signal-safe. Attributes CPU time to a kind. The caller must count it in cost.h too. */
static inline void overhead_limit_charge(enum jp_kind_id kind, int64_t cpu_ns)
{
    atomic_fetch_add_explicit(&kind_overheads[kind].cpu_ns, cpu_ns, memory_order_relaxed);
}

/* By how much to multiply the period that the kind's option sets. */
static inline int64_t overhead_limit_factor(enum jp_kind_id kind)
{
    return INT64_C(1) << kind_overheads[kind].halvings;
}

/* The decision, which reads no clock. */

/* The agent's CPU time during one step, as shares of a core. */
struct overhead {
    double seconds; /* The length of the step. */
    double limit;
    double kinds[JP_KIND_COUNT];
    double other; /* What thinning does not lower at once, such as the work at a window's end. */
};

/* Starts as zeros. */
struct thinning {
    uint32_t halvings[JP_KIND_COUNT];
    double excess_seconds; /* CPU time above the limit, less what was saved since. */
    double average_other;
    double seconds_with_room; /* For how long a thinned kind could have doubled its rate. */
};

void overhead_limit_step(struct thinning *thinning, struct overhead overhead);
