#include "integrations/spark/executor/stage_totals.h"

#include "jvmpulse/text.h"

#include <stdio.h>

struct run_time {
    int64_t ms;
    int64_t count;
};

struct stage {
    struct spark_task first; /* Any of its tasks tells the executor, the stage and the query. */
    int64_t outcomes[TASK_OUTCOMES];
    struct task_metrics sums;
    struct jp_buffer run_times; /* Ascending. */
    struct spark_task longest;
    struct task_metrics longest_metrics;
    char failure[FAILURE_SIZE];
    int64_t running;
    int32_t oldest_index;
    int64_t oldest_ms;
};

/* Searches from the end, where the stages that are under way lie. NULL if there is no room. */
static struct stage *stage_of(struct stage_totals *totals, const struct spark_task *task)
{
    const size_t count = JP_LENGTH(totals->stages, struct stage);
    for (size_t i = count; i-- > 0;) {
        struct stage *stage = &JP_ITEMS(totals->stages, struct stage)[i];
        if (stage->first.stage == task->stage && stage->first.executor == task->executor &&
            stage->first.query == task->query)
            return stage;
    }
    if (count == STAGE_TOTALS_MAX_STAGES)
        return NULL;
    jp_buffer_append(&totals->stages, &(struct stage){.first = *task}, sizeof(struct stage));
    return totals->stages.failed ? NULL : &JP_ITEMS(totals->stages, struct stage)[count];
}

static int64_t round_to_three_digits(int64_t number)
{
    int64_t unit = 1;
    while (number / unit >= 1000)
        unit *= 10;
    return (number + unit / 2) / unit * unit;
}

static bool add_run_time(struct stage_totals *totals, struct stage *stage, int64_t ms)
{
    const size_t count = JP_LENGTH(stage->run_times, struct run_time);
    struct run_time *times = JP_ITEMS(stage->run_times, struct run_time);
    size_t at = 0;
    while (at < count && times[at].ms < ms)
        at++;
    if (at == count || times[at].ms != ms) {
        if (totals->run_times == STAGE_TOTALS_MAX_RUN_TIMES ||
            !jp_buffer_reserve(&stage->run_times, sizeof(*times)))
            return false;
        times = JP_ITEMS(stage->run_times, struct run_time);
        memmove(times + at + 1, times + at, (count - at) * sizeof(*times));
        times[at] = (struct run_time){ms, 0};
        jp_buffer_advance(&stage->run_times, sizeof(*times));
        totals->run_times++;
    }
    times[at].count++;
    return true;
}

static void add_metrics(struct task_metrics *sums, const struct task_metrics *more)
{
    sums->run_ms += more->run_ms;
    sums->cpu_ns += more->cpu_ns;
    sums->gc_ms += more->gc_ms;
    sums->input_bytes += more->input_bytes;
    sums->output_bytes += more->output_bytes;
    sums->shuffle_read_bytes += more->shuffle_read_bytes;
    sums->shuffle_write_bytes += more->shuffle_write_bytes;
    sums->spill_bytes += more->spill_bytes;
    sums->memory_spill_bytes += more->memory_spill_bytes;
    sums->peak_execution_bytes = JP_MAX(sums->peak_execution_bytes, more->peak_execution_bytes);
}

bool stage_totals_add_ended(struct stage_totals *totals, const struct ended_task *ended)
{
    struct stage *stage = stage_of(totals, ended->task);
    if (!stage)
        return false;
    if (ended->outcome == TASK_SUCCEEDED) {
        const int64_t ms = ended->metrics.run_ms;
        if (!add_run_time(totals, stage, round_to_three_digits(JP_MAX(ms, 0))))
            return false;
        if (!stage->outcomes[TASK_SUCCEEDED] || ms > stage->longest_metrics.run_ms) {
            stage->longest = *ended->task;
            stage->longest_metrics = ended->metrics;
        }
    }
    if (ended->outcome == TASK_FAILED)
        snprintf(stage->failure, sizeof stage->failure, "%s", ended->failure);
    stage->outcomes[ended->outcome]++;
    add_metrics(&stage->sums, &ended->metrics);
    return true;
}

bool stage_totals_add_running(struct stage_totals *totals, const struct spark_task *task,
                              int64_t run_ms)
{
    struct stage *stage = stage_of(totals, task);
    if (stage && (stage->running++ == 0 || run_ms > stage->oldest_ms)) {
        stage->oldest_index = task->index;
        stage->oldest_ms = run_ms;
    }
    return stage != NULL;
}

static void set_number(json_t *object, const char *key, int64_t number)
{
    json_object_set_new(object, key, json_integer(number));
}

/* The fields that a stage and its longest task both have. */
static void set_shared_metrics(json_t *object, const struct task_metrics *metrics)
{
    set_number(object, "cpuNanos", metrics->cpu_ns);
    set_number(object, "gcMillis", metrics->gc_ms);
    set_number(object, "inputBytes", metrics->input_bytes);
    set_number(object, "shuffleReadBytes", metrics->shuffle_read_bytes);
    set_number(object, "spillBytes", metrics->spill_bytes);
}

static json_t *describe_longest(const struct stage *stage)
{
    json_t *longest = json_object();
    set_number(longest, "index", stage->longest.index);
    set_number(longest, "attempt", stage->longest.attempt);
    set_number(longest, "runMillis", stage->longest_metrics.run_ms);
    set_shared_metrics(longest, &stage->longest_metrics);
    set_number(longest, "shuffleReadRecords", stage->longest_metrics.shuffle_read_records);
    return longest;
}

static json_t *describe_run_times(const struct stage *stage)
{
    json_t *pairs = json_array();
    for (size_t i = 0; i < JP_LENGTH(stage->run_times, struct run_time); i++) {
        const struct run_time time = JP_ITEMS(stage->run_times, struct run_time)[i];
        json_array_append_new(pairs,
                              json_pack("[II]", (json_int_t)time.ms, (json_int_t)time.count));
    }
    return pairs;
}

static json_t *describe(const struct stage *stage, const struct window *window)
{
    json_t *record = json_object();
    set_number(record, "startMillis", window->start_ms);
    set_number(record, "endMillis", window->end_ms);
    set_number(record, "stage", stage->first.stage);
    if (stage->first.query != SPARK_NO_QUERY)
        set_number(record, "query", stage->first.query);
    set_number(record, "succeeded", stage->outcomes[TASK_SUCCEEDED]);
    set_number(record, "failed", stage->outcomes[TASK_FAILED]);
    set_number(record, "killed", stage->outcomes[TASK_KILLED]);
    json_object_set_new(record, "runMillis", describe_run_times(stage));
    if (stage->outcomes[TASK_SUCCEEDED])
        json_object_set_new(record, "longest", describe_longest(stage));
    set_number(record, "totalRunMillis", stage->sums.run_ms);
    set_shared_metrics(record, &stage->sums);
    set_number(record, "outputBytes", stage->sums.output_bytes);
    set_number(record, "shuffleWriteBytes", stage->sums.shuffle_write_bytes);
    set_number(record, "memorySpillBytes", stage->sums.memory_spill_bytes);
    set_number(record, "peakExecutionBytes", stage->sums.peak_execution_bytes);
    if (*stage->failure)
        json_object_set_new(record, "failure", jp_json_cstring(stage->failure));
    if (stage->running)
        json_object_set_new(record, "running",
                            json_pack("{sI si sI}", "count", (json_int_t)stage->running, "index",
                                      stage->oldest_index, "runMillis",
                                      (json_int_t)stage->oldest_ms));
    return record;
}

void stage_totals_emit(const struct stage_totals *totals, const struct window *window,
                       struct record_sink *sink)
{
    for (size_t i = 0; i < JP_LENGTH(totals->stages, struct stage); i++)
        sink_emit(sink, "SparkTasks", describe(&JP_ITEMS(totals->stages, struct stage)[i], window));
}

void stage_totals_free(struct stage_totals *totals)
{
    for (size_t i = 0; i < JP_LENGTH(totals->stages, struct stage); i++)
        jp_buffer_free(&JP_ITEMS(totals->stages, struct stage)[i].run_times);
    jp_buffer_free(&totals->stages);
    *totals = (struct stage_totals){0};
}
