/* Keeps samples by chance, with weights that are true on average. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* A weight under `least` becomes that, or 0. `draws` is the caller's counter, for any thread. */
static inline uint64_t chance_thin(_Atomic uint64_t *draws, uint64_t weight, uint64_t least)
{
    if (weight >= least)
        return weight;
    uint64_t bits = ++*draws * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (bits ^ bits >> 32) % least < weight ? least : 0;
}
