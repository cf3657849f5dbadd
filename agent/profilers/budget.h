/* Keeps the agent's CPU time within the option `budget`, by thinning its sampling. */
#pragma once

#include "profilers/profiler.h"
#include "profilers/thinning.h"

#include <stdatomic.h>

extern struct budget_account {
    _Atomic int64_t nanos;
    _Atomic uint32_t halvings;
} budget_accounts[THINNED_KINDS];

/* Signal-safe. Says what CPU time was for; cost.h must count it too. */
static inline void budget_charge(enum thinned_kind kind, int64_t nanos)
{
    atomic_fetch_add_explicit(&budget_accounts[kind].nanos, nanos, memory_order_relaxed);
}

/* How many times longer than its option says the kind's period is to be. */
static inline int64_t budget_factor(enum thinned_kind kind)
{
    return INT64_C(1) << budget_accounts[kind].halvings;
}

/* It must start before the samplers do. */
extern const struct profiler budget_profiler;
