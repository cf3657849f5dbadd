#include "query/application/stages.h"

#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>
#include <inttypes.h>

/* docs/cli.md states the rule for skew to users. */
#define SKEW_RATIO 3.0
#define LEAST_EXCESS_MILLIS 1000
/* The first task on each core loads classes and runs cold code, which may take this long. */
#define WARM_UP_MILLIS 10000
/* An executor that has been silent for this long while others report has lost its tasks. */
#define SILENCE_MILLIS 120000

static const char *const sum_fields[STAGE_SUMS] = {
    [SUM_SUCCEEDED] = "succeeded",
    [SUM_FAILED] = "failed",
    [SUM_KILLED] = "killed",
    [SUM_GC_MILLIS] = "gcMillis",
    [SUM_INPUT_BYTES] = "inputBytes",
    [SUM_OUTPUT_BYTES] = "outputBytes",
    [SUM_SHUFFLE_READ_BYTES] = "shuffleReadBytes",
    [SUM_SHUFFLE_WRITE_BYTES] = "shuffleWriteBytes",
    [SUM_SPILL_BYTES] = "spillBytes",
    [SUM_MEMORY_SPILL_BYTES] = "memorySpillBytes",
};

struct run_time {
    int64_t millis;
    uint64_t count;
};

struct executor_report {
    uint32_t stage;
    uint32_t process;
    int64_t end_millis;
    int64_t window_millis;
    uint64_t running;
    struct stage_task oldest;
};

void stages_init(struct stages *stages, const struct selection *selection)
{
    *stages = (struct stages){
        .table = {.key_size = offsetof(struct stage, id), .entry_size = sizeof(struct stage)},
        .reports = {.key_size = offsetof(struct executor_report, end_millis),
                    .entry_size = sizeof(struct executor_report)},
        .to_millis = selection->to_millis,
        .limits = selection->limits,
    };
    jp_intern(&stages->texts, "", 0);
}

void stages_free(struct stages *stages)
{
    for (uint32_t i = 0; i < stages->table.count; i++)
        jp_buffer_free(&stages_at(stages, i)->run_times);
    jp_intern_free(&stages->texts);
    jp_intern_free(&stages->table);
    jp_intern_free(&stages->reports);
}

static int64_t as_number(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0 ? json_integer_value(value)
                                                                    : NOT_KNOWN;
}

static int64_t number_in(const json_t *object, const char *key)
{
    return as_number(json_object_get(object, key));
}

static uint64_t count_in(const json_t *object, const char *key)
{
    return (uint64_t)JP_MAX(number_in(object, key), 0);
}

static uint32_t keep_text(struct stages *stages, const char *text)
{
    return text ? jp_intern(&stages->texts, text, strlen(text)) : 0;
}

static uint32_t keep_operators(struct stages *stages, const json_t *operators)
{
    JP_AUTO_BUFFER struct jp_buffer names = {0};
    for (size_t i = 0; i < json_array_size(operators); i++) {
        const char *name = json_string_value(json_array_get(operators, i));
        if (name && *name)
            jp_buffer_append(&names, name, strlen(name) + 1);
    }
    stages->texts.failed |= names.failed;
    return names.size > 0 ? jp_intern(&stages->texts, names.data, names.size) : 0;
}

/* A record from after the range only names a stage that has no other. */
static bool takes_precedence(const struct stages *stages, struct stage *stage,
                             const struct jp_record *record)
{
    const int64_t precedence[JP_COUNT(stage->precedence)] = {
        record->start_millis < stages->to_millis, number_in(record->json, "attempt"),
        number_in(record->json, "completedMillis"), record->epoch_millis};
    size_t i = 0;
    while (i + 1 < JP_COUNT(precedence) && precedence[i] == stage->precedence[i])
        i++;
    if (stage->is_named && precedence[i] < stage->precedence[i])
        return false;
    memcpy(stage->precedence, precedence, sizeof(precedence));
    return true;
}

static void add_names(struct stages *stages, struct stage *stage, const json_t *fields)
{
    const uint32_t description = keep_text(stages, jp_field_text(fields, "description"));
    stage->is_named = true;
    if (description != 0)
        stage->description = description;
    if (number_in(fields, "query") != NOT_KNOWN)
        stage->query = number_in(fields, "query");
    stage->job = number_in(fields, "job");
    stage->task_count = number_in(fields, "taskCount");
    stage->call_site = keep_text(stages, jp_field_text(fields, "callSite"));
    stage->operators = keep_operators(stages, json_object_get(fields, "operators"));
    stage->status = keep_text(stages, jp_field_text(fields, "status"));
    stage->submitted_millis = number_in(fields, "submittedMillis");
    stage->completed_millis = number_in(fields, "completedMillis");
    stage->lost_tasks = count_in(fields, "lostTasks");
}

static struct stage_task read_task(const json_t *task, uint32_t executor, bool is_running)
{
    return (struct stage_task){
        .index = number_in(task, "index"),
        .executor = executor,
        .is_running = is_running,
        .run_millis = number_in(task, "runMillis"),
        .cpu_nanos = number_in(task, "cpuNanos"),
        .gc_millis = number_in(task, "gcMillis"),
        .input_bytes = number_in(task, "inputBytes"),
        .shuffle_read_bytes = number_in(task, "shuffleReadBytes"),
        .shuffle_read_records = number_in(task, "shuffleReadRecords"),
        .spill_bytes = number_in(task, "spillBytes"),
    };
}

/* Ties go by index, since the order of records depends on the source. */
static bool is_longer(const struct stage_task *a, const struct stage_task *b)
{
    return a->run_millis != b->run_millis ? a->run_millis > b->run_millis : a->index < b->index;
}

static int compare_run_times(const void *left, const void *right)
{
    const struct run_time *a = left;
    const struct run_time *b = right;
    return JP_COMPARE(a->millis, b->millis);
}

static void merge_run_times(struct stage *stage)
{
    JP_SORT(stage->run_times, struct run_time, compare_run_times);
    struct run_time *times = JP_ITEMS(stage->run_times, struct run_time);
    size_t kept = 0;
    for (size_t i = 0; i < JP_LENGTH(stage->run_times, struct run_time); i++) {
        if (kept > 0 && times[kept - 1].millis == times[i].millis)
            times[kept - 1].count = jp_add_capped(times[kept - 1].count, times[i].count);
        else
            times[kept++] = times[i];
    }
    stage->run_times.size = kept * sizeof(*times);
    stage->merged_run_times = kept;
}

static void add_run_times(struct stage *stage, const json_t *pairs)
{
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const int64_t millis = as_number(json_array_get(json_array_get(pairs, i), 0));
        const int64_t count = as_number(json_array_get(json_array_get(pairs, i), 1));
        if (millis != NOT_KNOWN && count > 0)
            jp_buffer_append(&stage->run_times, &(struct run_time){millis, (uint64_t)count},
                             sizeof(struct run_time));
    }
    if (JP_LENGTH(stage->run_times, struct run_time) > 2 * stage->merged_run_times)
        merge_run_times(stage);
}

static void add_report(struct stages *stages, uint32_t stage, const struct jp_record *record,
                       int64_t end_millis, uint32_t executor)
{
    const struct executor_report key = {.stage = stage,
                                        .process = keep_text(stages, record->process_uuid)};
    const uint32_t number = jp_intern(&stages->reports, &key, stages->reports.key_size);
    if (stages->reports.failed)
        return;
    struct executor_report *report = jp_intern_entry(&stages->reports, number);
    if (end_millis < report->end_millis)
        return;
    const json_t *running = json_object_get(record->json, "running");
    report->end_millis = end_millis;
    report->window_millis = record->is_rollup ? 0 : end_millis - JP_MAX(record->start_millis, 0);
    report->running = count_in(running, "count");
    report->oldest = read_task(running, executor, true);
}

static void add_tasks(struct stages *stages, uint32_t number, const struct jp_record *record)
{
    struct stage *stage = stages_at(stages, number);
    const json_t *fields = record->json;
    const uint32_t executor = keep_text(stages, filter_value("executor", fields, NULL));
    const int64_t told_end = number_in(fields, "endMillis");
    const int64_t end = told_end != NOT_KNOWN ? told_end : JP_MAX(record->epoch_millis, 0);
    stage->has_tasks = true;
    stage->last_millis = JP_MAX(stage->last_millis, end);
    if (stage->query == NOT_KNOWN)
        stage->query = number_in(fields, "query");
    if (stage->description == 0)
        stage->description = keep_text(stages, jp_field_text(fields, "description"));
    for (size_t i = 0; i < STAGE_SUMS; i++)
        stage->sums[i] = jp_add_capped(stage->sums[i], count_in(fields, sum_fields[i]));
    add_run_times(stage, json_object_get(fields, "runMillis"));
    const struct stage_task task = read_task(json_object_get(fields, "longest"), executor, false);
    if (is_longer(&task, &stage->longest))
        stage->longest = task;
    const char *failure = jp_field_text(fields, "failure");
    const int64_t failed_at = record->is_rollup ? number_in(fields, "failureMillis") : end;
    const int order = stage->failure == 0 ? 1 : JP_COMPARE(failed_at, stage->failure_millis);
    if (failure &&
        (order != 0 ? order > 0 : strcmp(failure, stages_text(stages, stage->failure)) < 0)) {
        stage->failure = keep_text(stages, failure);
        stage->failure_millis = failed_at;
    }
    add_report(stages, number, record, end, executor);
}

static size_t table_bytes(const struct stages *stages)
{
    return jp_intern_bytes(&stages->texts) + jp_intern_bytes(&stages->table) +
           jp_intern_bytes(&stages->reports);
}

int stages_add(struct stages *stages, const char *application, const struct jp_record *record,
               bool is_selected)
{
    const int64_t id = number_in(record->json, "stage");
    if (id == NOT_KNOWN)
        return 0;
    char name[24];
    snprintf(name, sizeof(name), "%" PRId64, id);
    size_t bytes = table_bytes(stages);
    struct stage fresh = {.id = id,
                          .query = NOT_KNOWN,
                          .job = NOT_KNOWN,
                          .task_count = NOT_KNOWN,
                          .submitted_millis = NOT_KNOWN,
                          .completed_millis = NOT_KNOWN,
                          .longest = read_task(NULL, 0, false)};
    fresh.application = keep_text(stages, application);
    fresh.name = keep_text(stages, name);
    const uint32_t known = stages->table.count;
    const uint32_t number = jp_intern(&stages->table, &fresh, stages->table.key_size);
    if (stages->table.failed || stages->texts.failed)
        return -ENOMEM;
    struct stage *stage = stages_at(stages, number);
    if (number == known)
        *stage = fresh;
    bytes += stage->run_times.capacity;
    stage->is_selected |= is_selected;
    if (strcmp(record->type, SPARK_TASKS_TYPE) == 0)
        add_tasks(stages, number, record);
    else if (takes_precedence(stages, stage, record))
        add_names(stages, stage, record->json);
    if (stages->texts.failed || stages->reports.failed || stage->run_times.failed)
        return -ENOMEM;
    return query_limits_hold(stages->limits,
                             table_bytes(stages) + stage->run_times.capacity - bytes);
}

static uint64_t count_run_times(const struct stage *stage)
{
    uint64_t count = 0;
    for (size_t i = 0; i < JP_LENGTH(stage->run_times, struct run_time); i++)
        count = jp_add_capped(count, JP_ITEMS(stage->run_times, struct run_time)[i].count);
    return count;
}

/* Of the task at this position, from the shortest. Rounding must not make it the longest. */
static int64_t run_time_at(const struct stage *stage, uint64_t position)
{
    const int64_t most = stage->longest.run_millis;
    const struct run_time *time = JP_ITEMS(stage->run_times, struct run_time);
    for (; position >= time->count; time++)
        position -= time->count;
    return most == NOT_KNOWN ? time->millis : JP_MIN(time->millis, most);
}

/* The median is Spark's: of an even number of tasks, the longer of the two in the middle. */
static void judge_skew(struct stage *stage)
{
    merge_run_times(stage);
    const uint64_t ended = count_run_times(stage);
    const uint64_t others = ended - (ended > 0 && !stage->longest.is_running);
    const int64_t longest = stage->longest.run_millis;
    stage->median_millis = ended > 0 ? run_time_at(stage, ended / 2) : NOT_KNOWN;
    stage->others_median_millis = NOT_KNOWN;
    stage->skew = -1;
    /* Short tasks end first, so they stand for the stage only once they outnumber the rest. */
    if (others == 0 || longest == NOT_KNOWN || ended < stage->running)
        return;
    stage->others_median_millis = run_time_at(stage, others / 2);
    stage->skew = JP_MAX((double)longest / (double)JP_MAX(stage->others_median_millis, 1), 1);
    const int64_t excess = longest - stage->others_median_millis;
    const bool stands_alone = longest / 2 >= run_time_at(stage, others - 1) &&
                              (!stage->longest.is_running || stage->running == 1);
    const bool is_exception = ended <= 2 || longest / 2 >= stage->median_millis;
    stage->is_skewed = is_exception && stage->skew >= SKEW_RATIO && excess >= LEAST_EXCESS_MILLIS &&
                       (excess >= WARM_UP_MILLIS || stands_alone);
}

static bool is_current(const struct stages *stages, const struct executor_report *report)
{
    const struct stage *stage = stages_at(stages, report->stage);
    const bool has_ended =
        stage->completed_millis != NOT_KNOWN && stage->completed_millis < stages->to_millis;
    const int64_t silence = stage->last_millis - report->end_millis;
    return !has_ended && (silence <= SILENCE_MILLIS || silence / 2 <= report->window_millis);
}

void stages_finish(struct stages *stages)
{
    for (uint32_t i = 0; i < stages->reports.count; i++) {
        const struct executor_report *report = jp_intern_entry(&stages->reports, i);
        struct stage *stage = stages_at(stages, report->stage);
        if (report->running == 0 || !is_current(stages, report))
            continue;
        stage->running = jp_add_capped(stage->running, report->running);
        if (is_longer(&report->oldest, &stage->longest))
            stage->longest = report->oldest;
    }
    for (uint32_t i = 0; i < stages->table.count; i++)
        judge_skew(stages_at(stages, i));
}

const struct stage *stages_find(const struct stages *stages, const char *application,
                                const char *name)
{
    struct stage key;
    uint32_t number;
    const bool is_known =
        jp_intern_find(&stages->texts, application, strlen(application), &key.application) &&
        jp_intern_find(&stages->texts, name, strlen(name), &key.name) &&
        jp_intern_find(&stages->table, &key, stages->table.key_size, &number);
    return is_known ? stages_at(stages, number) : NULL;
}

const char *stages_text(const struct stages *stages, uint32_t text)
{
    return jp_intern_entry(&stages->texts, text);
}

const char *stage_next_operator(const struct stages *stages, const struct stage *stage,
                                const char *previous)
{
    const char *next =
        previous ? previous + strlen(previous) + 1 : stages_text(stages, stage->operators);
    return *next ? next : NULL;
}

/* A filter on anything finer than a stage, such as a thread, can be met only by samples. */
bool stage_is_listed(const struct stages *stages, const struct stage *stage,
                     const struct selection *selection)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if ((filter->per_sample || strcmp(filter->key, "run") == 0) && !filter->excludes &&
            strcmp(filter->key, "stage") != 0 && strcmp(filter->key, "query") != 0)
            return false;
    }
    char query[24] = "";
    if (stage->query != NOT_KNOWN)
        snprintf(query, sizeof(query), "%" PRId64, stage->query);
    return stage->is_selected && selection_allows(selection, "query", query) &&
           selection_allows(selection, "stage", stages_text(stages, stage->name));
}

int64_t stage_elapsed_millis(const struct stage *stage)
{
    const int64_t end =
        stage->completed_millis != NOT_KNOWN ? stage->completed_millis : stage->last_millis;
    return stage->submitted_millis != NOT_KNOWN && end >= stage->submitted_millis
               ? end - stage->submitted_millis
               : NOT_KNOWN;
}

uint64_t stage_failed_tasks(const struct stage *stage)
{
    return jp_add_capped(stage->sums[SUM_FAILED], stage->lost_tasks);
}
