/* A Flink process's place in its cluster, from its arguments and its configuration file. */
#pragma once

#include "jvm/cluster.h"

/* As the function of struct cluster_detector. */
bool flink_detect(const struct process_facts *facts, struct cluster *out);

/* Whether flink_detect() has found this process to be a TaskManager. */
bool flink_is_task_manager(void);
