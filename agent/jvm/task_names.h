/* Recognises the threads that run Spark's tasks, and what they are doing. All signal-safe. */
#pragma once

#include "stacks/frame.h"

#include <stdbool.h>

/* What all the threads of an executor's pool are called, busy or idle. */
#define SPARK_POOL_NAME "Executor task launch worker"

struct spark_task {
    uint32_t stage;
    uint32_t index;
};

/* Tells whether this is the name that Spark gives a thread for one task. */
bool spark_task_parse(const char *name, struct spark_task *task);

/* The jmethodIDs of ThreadPoolExecutor's methods that run between tasks; 0 until they are known. */
extern _Atomic uintptr_t pool_idle_methods[2];

/* Whether the stack shows a pool's thread between tasks. A stack that cannot tell does not. */
bool stack_is_between_tasks(struct stack stack);
