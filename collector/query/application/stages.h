/* What the records SparkStage and SparkTasks say of each stage of each application. */
#pragma once

#include "jvmpulse/intern.h"
#include "rollup/cluster_records.h"
#include "rollup/spark_tasks.h"
#include "select/source.h"

/* Each uint32_t is a text: see stages_text(). */
struct stage {
    uint32_t application; /* Its key; see gathering.h. */
    uint32_t name;        /* Its id, as the label `stage` has it. */
    int64_t id;
    int64_t query;
    uint32_t description;
    int64_t reported_millis; /* When the latest of its selected records was made. */
    bool is_selected;        /* One of its records is of the selected processes and time. */
    bool is_named;           /* A SparkStage has come. */
    bool has_tasks;          /* A SparkTasks has. */

    /* From the driver. */
    int64_t precedence[4];
    int64_t job;
    int64_t task_count;
    uint32_t call_site;
    uint32_t operators; /* Each is followed by a NUL. */
    uint32_t status;
    int64_t submitted_millis;
    int64_t completed_millis;
    uint64_t lost_tasks; /* In all its attempts that ended in the selection. */

    /* From the executors. */
    int64_t last_millis;
    struct spark_tasks tasks;
    uint32_t longest_executor;

    /* Set by stages_finish(), which also lets a running task be the longest. */
    struct spark_task longest;
    bool is_longest_running;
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
    struct jp_intern losses;  /* The attempts whose lost tasks have been counted. */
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
/* The class of the exception that ended the latest failed attempt, or "". */
const char *stage_failure(const struct stage *stage);
/* From shuffles and input together: of all its ended tasks, and of the longest. 0 if not known. */
uint64_t stage_read_bytes(const struct stage *stage);
uint64_t stage_longest_read_bytes(const struct stage *stage);
/* With the attempts that were lost with their executor. */
uint64_t stage_failed_tasks(const struct stage *stage);
