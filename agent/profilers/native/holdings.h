/*
 * A holding is one sample of native memory that has not been freed: a weight and a reference to its
 * site, in one word. Blocks (blocks.h) and anonymous mappings (regions.h) keep them in slots.
 */
#pragma once

#include "profilers/native/sites.h"

#define CALLER_BITS 9
#define HOLDING_MAX_WEIGHT ((UINT64_C(1) << (64 - SITE_BITS - CALLER_BITS)) - 1)

/* Any other key is a block's address or a region's pages. */
enum {
    SLOT_EMPTY,
    SLOT_BUSY,
};

/* None if its weight is 0. */
struct holding {
    uint64_t site : SITE_BITS;
    uint64_t caller : CALLER_BITS; /* A hash that is known before the stack is walked. */
    uint64_t weight : 64 - SITE_BITS - CALLER_BITS;
};

/* For each caller, how many of its holdings have been freed of late. */
extern _Atomic uint32_t recent_frees[1 << CALLER_BITS];

/* Gives up the reference of a holding whose memory the program has given back. Accepts none. */
void holding_note_freed(struct holding holding);

/* Whoever changes `key` to SLOT_BUSY owns the slot, and with it the reference. */
struct slot {
    _Atomic uint64_t *key;
    _Atomic struct holding *holding;
};

/* Makes an empty slot busy and stores the holding. The caller then stores the key. */
bool slot_claim(struct slot slot, struct holding holding);

/* Empties the slot if it still has this key. The caller gets the reference. */
struct holding slot_take(struct slot slot, uint64_t key);

/* A copy with a reference of its own. None if the slot has changed meanwhile. */
struct holding slot_copy(struct slot slot, uint64_t key);

/*
 * Sees a holding with its bytes, and returns them, or more to make it stand for others too, or 0 to
 * remove it.
 */
typedef uint64_t holding_visitor(uint32_t site, uint64_t bytes, void *context);

/* For a holding whose weight counts `units` times. Returns false if it is to be removed. */
bool slot_visit(struct slot slot, uint64_t key, uint64_t units, holding_visitor *visit,
                void *context);

/* Counts for the status, which the profiler takes when it drains. */
extern struct holding_losses {
    _Atomic uint64_t samples; /* No slot was free. */
    _Atomic uint64_t stacks;
    _Atomic uint64_t frees; /* Found out afterwards. */
} holding_losses;
