/*
 * SparkTasks records add up: the sum of any number of them is a record with the same fields.
 * Rollups and queries both add them here, so that they agree.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/formats/record.h"

/* In place of a number that no record has given. */
#define NOT_KNOWN (-1)

/* Of the task attempts that have ended. */
enum task_sum {
    SUM_SUCCEEDED,
    SUM_FAILED,
    SUM_KILLED,
    SUM_RUN_MILLIS,
    SUM_CPU_NANOS,
    SUM_GC_MILLIS,
    SUM_INPUT_BYTES,
    SUM_OUTPUT_BYTES,
    SUM_SHUFFLE_READ_BYTES,
    SUM_SHUFFLE_WRITE_BYTES,
    SUM_SPILL_BYTES,
    SUM_MEMORY_SPILL_BYTES,
    TASK_SUMS
};

/* A record's `longest` or `running`. Its run time is NOT_KNOWN if there is no such task. */
struct spark_task {
    int64_t count; /* Of `running`: the tasks under way, of which this is the oldest. */
    int64_t index;
    int64_t attempt;
    int64_t run_millis;
    int64_t cpu_nanos;
    int64_t gc_millis;
    int64_t input_bytes;
    int64_t shuffle_read_bytes;
    int64_t shuffle_read_records;
    int64_t spill_bytes;
};

struct spark_tasks {
    int64_t stage;
    int64_t query;
    int64_t seq;
    int64_t start_millis;
    int64_t end_millis;
    int64_t epoch_millis;
    int64_t peak_execution_bytes;
    uint64_t sums[TASK_SUMS];
    bool has_sum[TASK_SUMS];
    bool has_run_times;
    struct jp_buffer run_times;
    struct spark_task longest;
    /*
     * That of the latest record: what was under way at `end_millis`. If the process has reported a
     * later window, or has ended, those tasks are no longer running.
     */
    struct spark_task running;
    json_t *description; /* A string or NULL, as is the next. */
    json_t *failure;
    int64_t failure_millis; /* When the window of that failure ended. */
};

/* A field that is a whole number and not negative; or NOT_KNOWN. */
int64_t spark_number(const json_t *object, const char *key);

/* `task` may be NULL. */
struct spark_task spark_task_read(const json_t *task);
/* Of two that took equally long, the one with the lower index counts. */
bool spark_task_is_longer(const struct spark_task *task, const struct spark_task *other);

void spark_tasks_init(struct spark_tasks *sum);
void spark_tasks_free(struct spark_tasks *sum);
#define AUTO_SPARK_TASKS __attribute__((cleanup(spark_tasks_free)))

/*
 * Adds a record, raw or a rollup's, or nothing for NULL. The result does not depend on the records'
 * order. They may be of several processes: `longest` and `running` then come from one each. A field
 * of a wrong type and a negative number count as absent. Returns 0 or -ENOMEM.
 */
int spark_tasks_add(struct spark_tasks *sum, const json_t *record);
/* A new record, or NULL when memory runs out. */
json_t *spark_tasks_to_json(const struct spark_tasks *sum);
/* The memory that it holds beside the struct. */
size_t spark_tasks_bytes(const struct spark_tasks *sum);

/* The number of succeeded tasks whose time is known. */
uint64_t spark_tasks_timed(const struct spark_tasks *sum);
/* The time of the one at this place, from 0 for the shortest; or NOT_KNOWN. */
int64_t spark_tasks_millis_at(const struct spark_tasks *sum, uint64_t place);
