/*
 * Recognises what Kotlin's compiler and library make of suspend functions.
 *
 * A suspend function takes its caller's Continuation, the completion, as its last parameter. It
 * returns either its result or COROUTINE_SUSPENDED, and in the second case the completion is
 * resumed with the result later. A function that has work left after suspending is a state machine:
 * it keeps its locals in a Continuation of its own class, and to go on it is entered again with
 * that object, with the sign bit of its `label` set and with zeros for all other arguments.
 */
#pragma once

#include "bytecode/pool.h"

/* Every resumption passes through this method, which calls invokeSuspend() in a loop. */
#define RESUME_LOOP_CLASS "kotlin/coroutines/jvm/internal/BaseContinuationImpl"
#define RESUME_LOOP_METHOD "resumeWith"

bool is_suspend_function(struct cursor descriptor);

/* Constants of the pool. Both are 0 for a function that is no state machine. */
struct state_machine {
    uint32_t class;
    uint32_t label;
};

struct state_machine find_state_machine(const struct pool *pool, struct cursor code);

/* The offset of the loop's call of invokeSuspend(), or 0 if it has none. */
uint32_t find_resumption(const struct pool *pool, struct cursor code);
