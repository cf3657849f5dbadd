/* Recognises the stack of a pool's thread that has no task. Signal-safe. */
#pragma once

#include "stacks/frame.h"

#include <stdbool.h>

/* The jmethodIDs of ThreadPoolExecutor's methods that run between tasks; 0 until they are known. */
extern _Atomic uintptr_t pool_idle_methods[2];

/* Whether the stack shows a pool's thread between tasks. A stack that cannot tell does not. */
bool stack_is_between_tasks(struct stack stack);
