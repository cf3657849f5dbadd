/*
 * Chooses allocations. Each thread counts down the bytes to its next sample point. The gaps between
 * points are uniform from a half to one and a half periods, so that no pattern of sizes keeps step
 * with them, and their sum strays less than that of exponential gaps would.
 *
 * The count is the value of a pthread key, reached at its fixed distance from the thread pointer. A
 * thread-local variable would take a call of __tls_get_addr(), which may itself call malloc(), or
 * else room in the static TLS block, for lack of which the agent would fail to load.
 */
#pragma once

#include "arch/arch.h"

#include <stdatomic.h>

extern struct countdown {
    uintptr_t offset;
    _Atomic uint64_t period;
    _Atomic uint64_t draws;
} countdown __attribute__((visibility("hidden")));

/* False if the C library keeps the key's value elsewhere. */
bool countdown_init(void);

/* If true, countdown_weigh() must follow. */
static inline bool countdown_expires(size_t size)
{
    return thread_word_spend(countdown.offset, size);
}

/* The bytes that the allocation stands for, which may be 0. Starts the next count. */
uint64_t countdown_weigh(size_t size);
