/* The tasks of one window, summed by stage for the record SparkTasks. It has no lock. */
#pragma once

#include "integrations/spark/executor/labels.h"
#include "jvmpulse/buffer.h"
#include "support/record_sink.h"

enum {
    STAGE_TOTALS_MAX_STAGES = 4096,
    STAGE_TOTALS_MAX_RUN_TIMES = 65536, /* Distinct ones after rounding, over all stages. */
    FAILURE_SIZE = 160,
};

enum task_outcome {
    TASK_SUCCEEDED,
    TASK_FAILED,
    TASK_KILLED,
    TASK_OUTCOMES,
};

struct task_metrics {
    int64_t run_ms;
    int64_t cpu_ns;
    int64_t gc_ms;
    int64_t input_bytes;
    int64_t output_bytes;
    int64_t shuffle_read_bytes;
    int64_t shuffle_read_records;
    int64_t shuffle_write_bytes;
    int64_t spill_bytes;
    int64_t memory_spill_bytes;
    int64_t peak_execution_bytes;
};

struct ended_task {
    const struct spark_task *task;
    enum task_outcome outcome;
    struct task_metrics metrics;
    const char *failure; /* The exception's class, or "". */
};

/* Starts as {0}. */
struct stage_totals {
    struct jp_buffer stages;
    size_t run_times;
};

/* Both return false if there is no room, and the task then counts nowhere. */
bool stage_totals_add_ended(struct stage_totals *totals, const struct ended_task *ended);
bool stage_totals_add_running(struct stage_totals *totals, const struct spark_task *task,
                              int64_t run_ms);

void stage_totals_emit(const struct stage_totals *totals, const struct window *window,
                       struct record_sink *sink);

/* Leaves it as {0}. */
void stage_totals_free(struct stage_totals *totals);
