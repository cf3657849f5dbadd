/*
 * The stack of a holder that is running. Only its own signal handler can walk that, some
 * milliseconds later, when the lock may long have passed on. So a *trap* names a lock and no
 * thread. It is filled by the first sample of any thread that holds the lock while others wait for
 * it.
 *
 *     IDLE --set--> SET --handler--> FILLING --handler--> FULL --take--> IDLE
 *
 * A handler writes to a trap only while it is FILLING. One other thread at a time does the rest.
 */
#pragma once

#include "sampling/lock_waits.h"
#include "sampling/origin.h"
#include "sampling/thread_labels.h"

#include <signal.h>
#include <ucontext.h>

#define HOLDER_TRAPS 32

enum trap_state {
    TRAP_IDLE,
    TRAP_SET,
    TRAP_FILLING,
    TRAP_FULL,
};

extern struct holder_trap {
    _Atomic enum trap_state state;
    /* One more than the id of a timer whose signals are for this trap alone, or 0. */
    _Atomic int timer;

    const struct wait_place *_Atomic place;
    _Atomic uintptr_t monitor;
    /* Or else: the slot of a global reference to a synchronizer, and where that has its owner. */
    _Atomic uintptr_t root;
    _Atomic uintptr_t owner_offset;

    struct stack stack; /* With room for STACK_MAX_DEPTH + 1 frames. */
    struct label_set labels;
    struct origin origin;
} holder_traps[HOLDER_TRAPS];

/* A bit for each trap that is not certain to be idle and without a timer. */
extern _Atomic uint32_t holder_traps_in_use;

/* In the sampler's handler. Tells whether the signal was for a trap alone. */
bool holder_traps_on_signal(struct thread *thread, const siginfo_t *info,
                            const ucontext_t *context);
