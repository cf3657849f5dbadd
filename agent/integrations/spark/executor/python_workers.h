/*
 * The CPU time of PySpark's worker processes, as samples of the kind `python`. A worker is charged
 * to the task that took it last, until another takes it or it ends. So what it does between two
 * tasks, such as collecting garbage, counts too. For any thread.
 */
#pragma once

#include "sampling/labels.h"

#include <sys/types.h>

/* Off forgets all workers. Of one that is older than the switch to on, the past is not charged. */
void python_workers_set_on(bool on);

/* `pid` is 0 if Spark does not know it. */
void python_workers_serve(pid_t pid, const struct label_set *task);

/* These record the CPU time since the last reading, which cannot be read once a worker has gone. */
void python_workers_read_task(const struct label_set *task);
void python_workers_read_all(void);
