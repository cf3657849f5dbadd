/* What the records SparkStage and SparkTasks say of each stage of each application. */
#pragma once

#include "jvmpulse/intern.h"
#include "rollup/cluster_records.h"
#include "select/source.h"

/* In place of a number that no record has given. */
#define NOT_KNOWN (-1)

/* Of a stage's task attempts that have ended. */
enum stage_sum {
    SUM_SUCCEEDED,
    SUM_FAILED,
    SUM_KILLED,
    SUM_GC_MILLIS,
    SUM_INPUT_BYTES,
    SUM_OUTPUT_BYTES,
    SUM_SHUFFLE_READ_BYTES,
    SUM_SHUFFLE_WRITE_BYTES,
    SUM_SPILL_BYTES,
    SUM_MEMORY_SPILL_BYTES,
    STAGE_SUMS
};

/* Each uint32_t in the next two structs is a text: see stages_text(). */
struct stage_task {
    int64_t index;
    uint32_t executor;
    bool is_running; /* Then only the index and the run time are known. */
    int64_t run_millis;
    int64_t cpu_nanos;
    int64_t gc_millis;
    int64_t input_bytes;
    int64_t shuffle_read_bytes;
    int64_t shuffle_read_records;
    int64_t spill_bytes;
};

struct stage {
    uint32_t application; /* Its key; see gathering.h. */
    uint32_t name;        /* Its id, as the label `stage` has it. */
    int64_t id;
    int64_t query;
    uint32_t description;
    bool is_selected; /* One of its records is of the selected processes and time. */
    bool is_named;    /* A SparkStage has come. */
    bool has_tasks;   /* A SparkTasks has. */

    /* From the driver. */
    int64_t precedence[4];
    int64_t job;
    int64_t task_count;
    uint32_t call_site;
    uint32_t operators; /* Each is followed by a NUL. */
    uint32_t status;
    int64_t submitted_millis;
    int64_t completed_millis;
    uint64_t lost_tasks;

    /* From the executors. */
    int64_t last_millis;
    uint64_t sums[STAGE_SUMS];
    struct jp_buffer run_times;
    size_t merged_run_times;
    uint32_t failure;
    int64_t failure_millis;
    struct stage_task longest; /* Its run time is NOT_KNOWN if there is none. */

    /* Set by stages_finish(), which also lets a running task be the longest. */
    uint64_t running;
    int64_t median_millis; /* Of the tasks that succeeded. */
    int64_t others_median_millis;
    double skew; /* Negative where there is nothing to compare the longest with. */
    bool is_skewed;
};

struct stages {
    struct jp_intern texts;
    struct jp_intern table;   /* Of struct stage. */
    struct jp_intern reports; /* Each executor's latest of each stage. */
    int64_t to_millis;
    struct query_limits *limits;
};

void stages_init(struct stages *stages, const struct selection *selection);
void stages_free(struct stages *stages);

/*
 * Takes a record of either type, in any order, and ignores a malformed one. Only a SparkStage may
 * come twice, or from outside the selection. Returns 0, -ENOMEM or -E2BIG.
 */
int stages_add(struct stages *stages, const char *application, const struct jp_record *record,
               bool is_selected);
/* Call once, after the last record. */
void stages_finish(struct stages *stages);

static inline struct stage *stages_at(const struct stages *stages, uint32_t number)
{
    return jp_intern_entry(&stages->table, number);
}

/* NULL if no record tells of it. */
const struct stage *stages_find(const struct stages *stages, const char *application,
                                const char *name);
/* Text 0 is "", and stands for one that is not known. */
const char *stages_text(const struct stages *stages, uint32_t text);
/* A stage's operators in turn, in the order of the data's flow. Start with NULL; NULL at the end.
 */
const char *stage_next_operator(const struct stages *stages, const struct stage *stage,
                                const char *previous);

/* Whether the stage is in the selection by its records alone, whatever samples it has. */
bool stage_is_listed(const struct stages *stages, const struct stage *stage,
                     const struct selection *selection);
/* From its submission to its end, or to the executors' latest report of it; or NOT_KNOWN. */
int64_t stage_elapsed_millis(const struct stage *stage);
/* With the attempts that were lost with their executor. */
uint64_t stage_failed_tasks(const struct stage *stage);
