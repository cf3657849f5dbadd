/*
 * The labels `stage`, `task` and `query`. A task's own thread gets the first two from its name,
 * which needs no hook. The third comes with them if a hook has announced it.
 */
#pragma once

#include "sampling/thread_labels.h"

#define SPARK_NO_QUERY (-1)

struct spark_task {
    int32_t executor; /* The identity hash of its Executor. Each SparkContext counts stages anew. */
    int32_t stage;
    int32_t index;
    int32_t attempt;
    int64_t query; /* The SQL execution id, or SPARK_NO_QUERY. */
};

/*
 * Call before Spark names the calling thread after the task. The three labels then change in one
 * step, and last equally long.
 */
void spark_labels_announce(const struct spark_task *task);

/* For the thread of a task that was under way before the hooks were in. */
void spark_labels_catch_up(int64_t java_id, const struct spark_task *task);

/* For another thread that works for a task. NULL takes the labels away. */
void spark_labels_lend(struct thread *thread, const struct spark_task *task);

/* The labels of the task that the calling thread works for; if there is none, the thread's own. */
void spark_labels_of_caller(struct label_set *labels);
