/*
 * Rations a reading whose cost grows with the process. The reading earns a share of the time that
 * passes and pays its CPU time, and savings let it run in each of a burst of short windows.
 */
#pragma once

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <stdbool.h>

/* Starts as {.share, .most_ns}, with full savings. */
struct allowance {
    double share; /* Of one core. */
    int64_t most_ns;
    int64_t debt_ns; /* What the savings lack of `most_ns`. */
    int64_t earned_until_ns;
    int64_t slow_until_ns;
};

enum urgency {
    ROUTINE, /* May spend a quarter of the savings. */
    HURRIED, /* The same, but a reading that is known to be slow must not hold up the window. */
    URGENT,  /* As HURRIED, with all the savings: this may be the process's last window. */
};

#define SLOW_READING_NS (100 * JP_NANOS_PER_MILLI)
/* A slow reading may have been bad luck, so it is remembered only for this many times its cost. */
#define SLOW_MEMORY 500

/* `now_ns` is monotonic. */
static inline bool allowance_permits(struct allowance *allowance, enum urgency urgency,
                                     int64_t now_ns)
{
    const double earned = (double)(now_ns - allowance->earned_until_ns) * allowance->share;
    allowance->debt_ns = JP_MAX(allowance->debt_ns - (int64_t)earned, 0);
    allowance->earned_until_ns = now_ns;
    if (urgency != ROUTINE && now_ns < allowance->slow_until_ns)
        return false;
    return allowance->debt_ns < (urgency == URGENT ? allowance->most_ns : allowance->most_ns / 4);
}

static inline void allowance_pay(struct allowance *allowance, int64_t cost_ns)
{
    allowance->debt_ns += cost_ns;
    allowance->slow_until_ns =
        cost_ns > SLOW_READING_NS ? allowance->earned_until_ns + SLOW_MEMORY * cost_ns : 0;
}

static inline int64_t allowance_clock(void)
{
    return jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
}
