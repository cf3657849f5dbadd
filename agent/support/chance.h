/* Low-discrepancy random draws, for thinning samples without bias. Safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/*
 * Returns a number in [0, 1). `draws` is the caller's counter, which any thread may use. The draws
 * step by the golden ratio, so any N in a row fall into a range almost exactly in proportion to its
 * width. Independent draws would miss that count by about its square root.
 */
static inline double chance_draw(_Atomic uint64_t *draws)
{
    return (double)(++*draws * UINT64_C(0x9e3779b97f4a7c15) >> 11) / 0x1p53;
}

/* Rounds a weight under `least` at random to `least` or to 0, which keeps its expected value. */
static inline uint64_t chance_thin(_Atomic uint64_t *draws, uint64_t weight, uint64_t least)
{
    if (weight >= least)
        return weight;
    return chance_draw(draws) * (double)least < (double)weight ? least : 0;
}
