/* Where a walk stands, and which memory it may read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

struct registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    bool interrupted; /* `pc` is where the signal came, not a return address. */
};

/* The part of the calling thread's stack that is known to be readable. May be empty. */
struct stack_bounds {
    uintptr_t low;
    uintptr_t high;
};

static inline bool stack_read(struct stack_bounds bounds, uintptr_t address, uintptr_t *word)
{
    if (address < bounds.low || address >= bounds.high || address % sizeof(*word) != 0)
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}

/* These are the architecture's, and signal-safe. */
struct registers registers_of(const ucontext_t *context);
void registers_store(struct registers registers, ucontext_t *context);
