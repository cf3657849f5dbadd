/*
 * The rollups of what Spark and Flink tell of their stages and tasks. One has a record for each
 * stage or task of its process: the sum of the SparkTasks, or the latest SparkStage or FlinkTask.
 * Readers need to know the process, so these types have rollups of that scope alone.
 */
#pragma once

#include "jvmpulse/formats/record.h"

#define SPARK_TASKS_TYPE "SparkTasks"
#define SPARK_STAGE_TYPE "SparkStage"
#define SPARK_EXECUTOR_TYPE "SparkExecutor" /* Its rollups are those of metrics. */
#define FLINK_TASK_TYPE "FlinkTask"

/* A rollup keeps so many. */
#define MAX_CLUSTER_RECORDS 2000
/*
 * One more record then stands for the rest, and has their number in this field. It names no stage
 * or task, but of SparkTasks it has their sums.
 */
#define OMITTED_FIELD "omitted"

bool is_cluster_type(const char *type);
/* The label of samples that names what these records are about. */
const char *cluster_type_label(const char *type);

/* `kept` is an object. Both return 0 or -ENOMEM. */

/* May take a reference to the record, which must have no identity. */
int cluster_records_add(json_t *kept, const char *type, json_t *record);
/* Leaves as many as a rollup keeps: the stages that took longest, or the latest tasks. */
int cluster_records_trim(json_t *kept, const char *type);
