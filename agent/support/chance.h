/* Keeps samples by chance, with weights that are true on average. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/*
 * A weight under `least` becomes that, or 0. `draws` is the caller's counter, for any thread. Steps
 * of the golden ratio keep almost exactly the due share of any run of samples, where independent
 * draws would be off by its square root.
 */
static inline uint64_t chance_thin(_Atomic uint64_t *draws, uint64_t weight, uint64_t least)
{
    if (weight >= least)
        return weight;
    const double fraction = (double)(++*draws * UINT64_C(0x9e3779b97f4a7c15) >> 11) / 0x1p53;
    return fraction * (double)least < (double)weight ? least : 0;
}
