/* Recognises the threads that run Spark's tasks. Signal-safe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What all the threads of an executor's pool are called, busy or idle. */
#define SPARK_POOL_NAME "Executor task launch worker"

struct spark_task {
    uint32_t stage;
    uint32_t index;
};

/* Tells whether this is the name that Spark gives a thread for one task. */
bool spark_task_parse(const char *name, struct spark_task *task);
