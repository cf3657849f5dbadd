/*
 * The sampled blocks of the allocator, by address. A block is added before the program gets it, and
 * taken out before the allocator gets it back, so no two threads have business with one address.
 */
#pragma once

#include "profilers/native/holdings.h"

#define BLOCK_HASH_BITS 16
#define BLOCKS_PER_BUCKET 16
#define BLOCK_SLOT_BYTES (sizeof(uint64_t) + sizeof(struct holding))

/* For each hash, how many sampled blocks have it. It is all that most calls of free() look at. */
extern _Atomic uint8_t block_filter[1 << BLOCK_HASH_BITS] __attribute__((visibility("hidden")));

static inline uint32_t block_hash(uintptr_t address)
{
    return (uint32_t)address * UINT32_C(0x9e3779b1) >> (32 - BLOCK_HASH_BITS);
}

static inline bool block_may_be_held(uintptr_t address)
{
    return atomic_load_explicit(&block_filter[block_hash(address)], memory_order_relaxed);
}

/* `memory` is zeros. `slots` is a power of two, and at least BLOCKS_PER_BUCKET. */
void blocks_init(void *memory, uint32_t slots);

/* Takes over the reference. Without room it counts a loss. */
void block_add(uintptr_t address, struct holding holding);

/* The caller gets the reference. */
struct holding block_take(uintptr_t address);

void blocks_visit(holding_visitor *visit, void *context);

/* 1 where buckets begin to overflow. */
double blocks_fullness(void);
