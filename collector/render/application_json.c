#include "render/application_json.h"

#include "query/application/matching.h"
#include "render/application_words.h"
#include "render/json_writer.h"

static void write_number(struct json_writer *json, const char *key, int64_t number)
{
    if (number == NOT_KNOWN)
        jw_literal(json, key, "null");
    else
        jw_signed(json, key, number);
}

static void write_text(struct json_writer *json, const char *key, const char *text)
{
    if (*text)
        jw_string(json, key, text);
    else
        jw_literal(json, key, "null");
}

static void write_ratio(struct json_writer *json, const char *key, double ratio)
{
    if (ratio < 0)
        jw_literal(json, key, "null");
    else
        jw_real(json, key, ratio);
}

static void write_amounts(struct json_writer *json, const struct matrix *matrix, const char *name,
                          const struct amounts *amounts)
{
    jw_string(json, "name", name);
    for (size_t i = 0; i < JP_KIND_COUNT; i++) {
        if (!jp_kinds[i].is_level)
            jw_unsigned(json, jp_kinds[i].name, amounts->kinds[i]);
    }
    if (matrix_has_stages(matrix))
        return;
    const double total = task_time(amounts);
    if (total == 0) {
        jw_literal(json, "shares", "null");
        return;
    }
    jw_object(json, "shares");
    for (size_t i = 0; i < ACTIVITIES; i++)
        jw_real(json, activity_names[i].field, (double)amounts->activities[i] / total);
    jw_end_object(json);
}

static void write_longest(struct json_writer *json, const struct stages *stages,
                          const struct stage *stage)
{
    const struct spark_task *task = &stage->longest;
    if (task->run_millis == NOT_KNOWN) {
        jw_literal(json, "longest", "null");
        return;
    }
    jw_object(json, "longest");
    write_number(json, "index", task->index);
    write_text(json, "executor", stages_text(stages, stage->longest_executor));
    jw_signed(json, "runMs", task->run_millis);
    jw_bool(json, "isRunning", stage->is_longest_running);
    write_number(json, "cpuMs",
                 task->cpu_nanos == NOT_KNOWN ? NOT_KNOWN : task->cpu_nanos / 1000000);
    write_number(json, "gcMs", task->gc_millis);
    write_number(json, "shuffleReadBytes", task->shuffle_read_bytes);
    write_number(json, "shuffleReadRecords", task->shuffle_read_records);
    write_number(json, "inputBytes", task->input_bytes);
    write_number(json, "spillBytes", task->spill_bytes);
    jw_end_object(json);
}

static void write_tasks(struct json_writer *json, const struct stages *stages,
                        const struct stage *stage)
{
    if (!stage->has_tasks) {
        jw_literal(json, "tasks", "null");
        return;
    }
    jw_object(json, "tasks");
    jw_unsigned(json, "count", stage->tasks.sums[SUM_SUCCEEDED]);
    jw_unsigned(json, "failed", stage_failed_tasks(stage));
    jw_unsigned(json, "killed", stage->tasks.sums[SUM_KILLED]);
    jw_unsigned(json, "running", stage->running);
    write_number(json, "medianMs", stage->median_millis);
    write_number(json, "maxMs", stage->longest.run_millis);
    write_ratio(json, "skew", stage->skew);
    jw_bool(json, "skewed", stage->is_skewed);
    write_text(json, "failure", stage_failure(stage));
    write_longest(json, stages, stage);
    jw_end_object(json);
}

static void write_operators(struct json_writer *json, const struct stages *stages,
                            const struct stage *stage)
{
    if (!stage->is_named) {
        jw_literal(json, "operators", "null");
        return;
    }
    jw_array(json, "operators");
    for (const char *name = NULL; (name = stage_next_operator(stages, stage, name));)
        jw_string(json, NULL, name);
    jw_end_array(json);
}

static void write_stage(struct json_writer *json, const struct stages *stages,
                        const struct matrix_row *row)
{
    static const struct stage unknown = {.job = NOT_KNOWN, .submitted_millis = NOT_KNOWN};
    static const char *const sum_names[TASK_SUMS] = {
        [SUM_GC_MILLIS] = "gcMs",
        [SUM_INPUT_BYTES] = "inputBytes",
        [SUM_OUTPUT_BYTES] = "outputBytes",
        [SUM_SHUFFLE_READ_BYTES] = "shuffleReadBytes",
        [SUM_SHUFFLE_WRITE_BYTES] = "shuffleWriteBytes",
        [SUM_SPILL_BYTES] = "spillBytes",
        [SUM_MEMORY_SPILL_BYTES] = "memorySpillBytes",
    };
    const struct stage *stage = row->stage ? row->stage : &unknown;
    write_number(json, "query", row->query);
    write_text(json, "description", stages_text(stages, stage->description));
    write_text(json, "callSite", stages_text(stages, stage->call_site));
    write_operators(json, stages, stage);
    write_number(json, "job", stage->job);
    write_text(json, "status", stages_text(stages, stage->status));
    write_number(json, "elapsedMs", stage_elapsed_millis(stage));
    write_tasks(json, stages, stage);
    for (size_t i = 0; i < TASK_SUMS; i++) {
        if (sum_names[i])
            write_number(json, sum_names[i],
                         stage->has_tasks ? (int64_t)stage->tasks.sums[i] : NOT_KNOWN);
    }
}

/* All but the cells. */
static void write_figures(struct json_writer *json, const struct matrix *matrix,
                          const struct matrix_row *row)
{
    write_amounts(json, matrix, row->name, &row->amounts);
    write_ratio(json, "skew", row->largest ? row->skew : -1);
    if (matrix_has_stages(matrix)) {
        write_stage(json, matrix_stages(matrix), row);
        return;
    }
    write_text(json, "job", row->job);
    jw_array(json, "holdsUp");
    for (size_t i = 0; i < json_array_size(row->holds_up); i++)
        jw_string(json, NULL, json_string_value(json_array_get(row->holds_up, i)));
    jw_end_array(json);
}

static void write_counterpart(struct json_writer *json, const struct matrix *base,
                              const struct matrix_row *row)
{
    static const char *const of_stages[EVIDENCES] = {"id", "description", "callSite", "operators",
                                                     "order"};
    static const char *const of_operators[EVIDENCES] = {"id", "job", "name", "operators", "order"};
    if (!row->counterpart) {
        jw_literal(json, "base", "null");
        return;
    }
    jw_object(json, "base");
    write_figures(json, base, row->counterpart);
    jw_end_object(json);
    jw_array(json, "matchedBy");
    for (size_t i = 0; i < EVIDENCES; i++) {
        if (row->evidence & 1U << i)
            jw_string(json, NULL, matrix_has_stages(base) ? of_stages[i] : of_operators[i]);
    }
    jw_end_array(json);
}

static void write_row(struct json_writer *json, const struct application_report *report,
                      const struct matrix_row *row)
{
    const struct matrix *matrix = &report->matrix;
    jw_row(json);
    write_figures(json, matrix, row);
    if (report->wants_base)
        write_counterpart(json, &report->base, row);
    jw_array(json, "cells");
    for (size_t i = 0; i < row->cell_count; i++) {
        jw_object(json, NULL);
        write_amounts(json, matrix, row->cells[i].name, &row->cells[i].amounts);
        jw_bool(json, "skewed", row->cells[i].skewed);
        jw_end_object(json);
    }
    jw_end_array(json);
    jw_end_object(json);
}

static int write_baseline(struct json_writer *json, const struct application_report *report)
{
    const struct matrix *base = &report->base;
    int status = 0;
    if (report_has_base(report))
        status = jw_value(json, "base", application_chosen(&base->choice));
    else
        jw_literal(json, "base", "null");
    jw_array(json, "baseOnly");
    for (size_t i = 0, listed = 0; i < base->row_count && listed < base->rows_shown; i++) {
        if (base->rows[i].is_matched)
            continue;
        jw_row(json);
        write_figures(json, base, &base->rows[i]);
        jw_end_object(json);
        listed++;
    }
    jw_end_array(json);
    return status;
}

int application_render_json(const void *result, FILE *out, struct jp_error *error)
{
    const struct application_report *report = result;
    const struct matrix *matrix = &report->matrix;
    struct json_writer json = {.out = out};
    jw_object(&json, NULL);
    jw_string(&json, "by", matrix->by);
    jw_string(&json, "across", matrix->across);
    jw_string(&json, "kind", jp_kinds[matrix->kind].name);
    int status = jw_value(&json, "applications", matrix->applications);
    if (status == 0)
        status = jw_value(&json, "missing", report->missing);
    jw_unsigned(&json, "count", matrix->row_count);
    jw_array(&json, "rows");
    for (size_t i = 0; i < matrix->rows_shown && !ferror(out); i++)
        write_row(&json, report, &matrix->rows[i]);
    jw_end_array(&json);
    if (status == 0 && report->wants_base)
        status = write_baseline(&json, report);
    jw_end_object(&json);
    jw_finish(&json);
    return status;
}
