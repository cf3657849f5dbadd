/* Draws by chance, so evenly that sums come out true. Safe in a signal handler. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/*
 * From 0 to below 1. `draws` is the caller's counter, for any thread. Steps of the golden ratio put
 * almost exactly the due share of any run of draws into a range, where independent draws would be
 * off by its square root.
 */
static inline double chance_draw(_Atomic uint64_t *draws)
{
    return (double)(++*draws * UINT64_C(0x9e3779b97f4a7c15) >> 11) / 0x1p53;
}

/* A weight under `least` becomes that, or 0. */
static inline uint64_t chance_thin(_Atomic uint64_t *draws, uint64_t weight, uint64_t least)
{
    if (weight >= least)
        return weight;
    return chance_draw(draws) * (double)least < (double)weight ? least : 0;
}
