/* Which part of a stack a walk may read. */
#pragma once

#include "arch/arch.h"
#include "arch/memory.h"

/* May be empty. */
struct stack_bounds {
    uintptr_t low;
    uintptr_t high;
    bool may_vanish; /* It is not the calling thread's own, so each read needs the guard. */
};

/* Signal-safe. */
static inline bool stack_read(struct stack_bounds bounds, uintptr_t address, uintptr_t *word)
{
    if (address < bounds.low || address >= bounds.high || address % sizeof(*word) != 0)
        return false;
    if (bounds.may_vanish)
        return memory_load(address, word);
    *word = *(const uintptr_t *)address;
    return true;
}
