#include "profilers/exception_sampling.h"

#include "jvmpulse/util.h"

#include <stdatomic.h>

/* Samples for each doubling of a count. Twice as many are taken before the first. */
#define STACK_SAMPLES 64
#define SITE_SAMPLES 512
#define FEWEST_SAMPLES 16 /* Keeps a total within 7%, however much is thinned. */

#define SLOTS 2048
#define PROBES 4
#define COUNT_BITS 40
#define COUNT_MASK ((UINT64_C(1) << COUNT_BITS) - 1)

#define STORM 65536

/* A slot has the upper bits of a hash above its count. 0 is free. */
static _Atomic uint64_t stacks[SLOTS];
static _Atomic uint64_t sites[SLOTS];
static _Atomic uint64_t other_sites;
static _Atomic uint32_t site_totals[SLOTS]; /* Of those admitted while thinning. */
static _Atomic uint64_t resets;

static uint64_t scramble(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* NULL if there is no room. */
static _Atomic uint64_t *find_slot(_Atomic uint64_t *slots, uint64_t hash)
{
    const uint64_t tag = (hash | UINT64_C(1) << 63) & ~COUNT_MASK;
    for (uint64_t i = 0; i < PROBES; i++) {
        _Atomic uint64_t *slot = &slots[(hash + i) % SLOTS];
        uint64_t seen = atomic_load_explicit(slot, memory_order_relaxed);
        if ((seen == 0 && atomic_compare_exchange_strong(slot, &seen, tag)) ||
            (seen & ~COUNT_MASK) == tag)
            return slot;
    }
    return NULL;
}

uint64_t exception_sampling_admit(uint64_t site, uint64_t noise, uint64_t thinning)
{
    _Atomic uint64_t *slot = thinning > 1 ? find_slot(sites, site) : NULL;
    if (!slot)
        return 1;
    _Atomic uint32_t *total = &site_totals[slot - sites];
    const uint64_t admitted = atomic_load_explicit(total, memory_order_relaxed);
    const uint64_t count = admitted < STORM ? 1 : thinning;
    /* The noise is an address, which comes again after each collection. */
    if (scramble(noise + (admitted << 32)) & (count - 1))
        return 0;
    atomic_fetch_add_explicit(total, 1, memory_order_relaxed);
    return count;
}

static uint64_t weigh(_Atomic uint64_t *slot, uint64_t hash, uint64_t count, uint64_t samples)
{
    samples = JP_MAX(samples, FEWEST_SAMPLES);
    const uint64_t before =
        atomic_fetch_add_explicit(slot, count, memory_order_relaxed) & COUNT_MASK;
    if (before < 2 * samples * count)
        return count;

    /* `samples`, `count` and the size of a group are powers of two. */
    const uint64_t group_size =
        (UINT64_C(1) << (63 - __builtin_clzll(before))) >> __builtin_ctzll(samples);
    const uint64_t place = before & (group_size - 1);
    const uint64_t chosen =
        scramble(hash + (resets << COUNT_BITS) + before - place) & (group_size - 1);
    return (place ^ chosen) < count ? group_size : 0;
}

uint64_t exception_sampling_weigh(uint64_t site, uint64_t stack, uint64_t count, uint64_t thinning)
{
    const int halvings = __builtin_ctzll(thinning);
    _Atomic uint64_t *slot = find_slot(stacks, stack);
    const uint64_t weight = slot ? weigh(slot, stack, count, STACK_SAMPLES >> halvings) : count;
    if (weight != count)
        return weight;
    slot = find_slot(sites, site);
    return weigh(slot ? slot : &other_sites, site, count, SITE_SAMPLES >> halvings);
}

void exception_sampling_reset(void)
{
    resets++;
    other_sites = 0;
    for (int i = 0; i < SLOTS; i++) {
        atomic_store_explicit(&stacks[i], 0, memory_order_relaxed);
        atomic_store_explicit(&sites[i], 0, memory_order_relaxed);
        atomic_store_explicit(&site_totals[i], 0, memory_order_relaxed);
    }
}
