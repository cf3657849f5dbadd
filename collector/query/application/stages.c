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
/* Less input than this cannot be why a task is slow. */
#define LEAST_HEAVY_BYTES (1 << 20)
/* An executor that has been silent for this long while others report has lost its tasks. */
#define SILENCE_MILLIS 120000

struct executor_report {
    uint32_t stage;
    uint32_t process;
    int64_t end_millis;
    int64_t window_millis;
    uint32_t executor;
    struct spark_task running;
};

struct attempt {
    int64_t stage; /* Its number in the table. */
    int64_t attempt;
};

void stages_init(struct stages *stages, const struct selection *selection)
{
    *stages = (struct stages){
        .table = {.key_size = offsetof(struct stage, id), .entry_size = sizeof(struct stage)},
        .reports = {.key_size = offsetof(struct executor_report, end_millis),
                    .entry_size = sizeof(struct executor_report)},
        .losses = {.key_size = sizeof(struct attempt), .entry_size = sizeof(struct attempt)},
        .to_millis = selection->to_millis,
        .limits = selection->limits,
    };
    jp_intern(&stages->texts, "", 0);
}

void stages_free(struct stages *stages)
{
    for (uint32_t i = 0; i < stages->table.count; i++)
        spark_tasks_free(&stages_at(stages, i)->tasks);
    jp_intern_free(&stages->texts);
    jp_intern_free(&stages->table);
    jp_intern_free(&stages->reports);
    jp_intern_free(&stages->losses);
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
        record->start_millis < stages->to_millis, spark_number(record->json, "attempt"),
        spark_number(record->json, "completedMillis"), record->epoch_millis};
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
    if (spark_number(fields, "query") != NOT_KNOWN)
        stage->query = spark_number(fields, "query");
    stage->job = spark_number(fields, "job");
    stage->task_count = spark_number(fields, "taskCount");
    stage->call_site = keep_text(stages, jp_field_text(fields, "callSite"));
    stage->operators = keep_operators(stages, json_object_get(fields, "operators"));
    stage->status = keep_text(stages, jp_field_text(fields, "status"));
    stage->submitted_millis = spark_number(fields, "submittedMillis");
    stage->completed_millis = spark_number(fields, "completedMillis");
}

/* The driver counts them for each attempt, and it is often a lost executor that forces the next. */
static void add_lost_tasks(struct stages *stages, uint32_t number, const json_t *fields)
{
    const int64_t lost = spark_number(fields, "lostTasks");
    const struct attempt key = {number, spark_number(fields, "attempt")};
    const uint32_t known = stages->losses.count;
    struct stage *stage = stages_at(stages, number);
    if (lost > 0 && jp_intern(&stages->losses, &key, sizeof(key)) == known)
        stage->lost_tasks = jp_add_capped(stage->lost_tasks, (uint64_t)lost);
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
    report->end_millis = end_millis;
    report->window_millis = record->is_rollup ? 0 : end_millis - JP_MAX(record->start_millis, 0);
    report->executor = executor;
    report->running = spark_task_read(json_object_get(record->json, "running"));
}

static int add_tasks(struct stages *stages, uint32_t number, const struct jp_record *record)
{
    struct stage *stage = stages_at(stages, number);
    const json_t *fields = record->json;
    const uint32_t executor = keep_text(stages, filter_value("executor", fields, NULL));
    const int64_t told_end = spark_number(fields, "endMillis");
    const int64_t end = told_end != NOT_KNOWN ? told_end : JP_MAX(record->epoch_millis, 0);
    stage->has_tasks = true;
    stage->last_millis = JP_MAX(stage->last_millis, end);
    if (stage->query == NOT_KNOWN)
        stage->query = spark_number(fields, "query");
    if (stage->description == 0)
        stage->description = keep_text(stages, jp_field_text(fields, "description"));
    const struct spark_task task = spark_task_read(json_object_get(fields, "longest"));
    if (spark_task_is_longer(&task, &stage->tasks.longest))
        stage->longest_executor = executor;
    add_report(stages, number, record, end, executor);
    return spark_tasks_add(&stage->tasks, fields);
}

static size_t table_bytes(const struct stages *stages)
{
    return jp_intern_bytes(&stages->texts) + jp_intern_bytes(&stages->table) +
           jp_intern_bytes(&stages->reports) + jp_intern_bytes(&stages->losses);
}

int stages_add(struct stages *stages, const char *application, const struct jp_record *record,
               bool is_selected)
{
    const int64_t id = spark_number(record->json, "stage");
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
                          .completed_millis = NOT_KNOWN};
    spark_tasks_init(&fresh.tasks);
    fresh.application = keep_text(stages, application);
    fresh.name = keep_text(stages, name);
    const uint32_t known = stages->table.count;
    const uint32_t number = jp_intern(&stages->table, &fresh, stages->table.key_size);
    if (stages->table.failed || stages->texts.failed)
        return -ENOMEM;
    struct stage *stage = stages_at(stages, number);
    if (number == known)
        *stage = fresh;
    bytes += spark_tasks_bytes(&stage->tasks);
    stage->is_selected |= is_selected;
    if (is_selected)
        stage->reported_millis = JP_MAX(stage->reported_millis, record->epoch_millis);
    const bool is_of_tasks = strcmp(record->type, SPARK_TASKS_TYPE) == 0;
    const int result = is_of_tasks ? add_tasks(stages, number, record) : 0;
    if (!is_of_tasks && takes_precedence(stages, stage, record))
        add_names(stages, stage, record->json);
    if (!is_of_tasks && is_selected)
        add_lost_tasks(stages, number, record->json);
    if (result != 0 || stages->texts.failed || stages->reports.failed || stages->losses.failed)
        return -ENOMEM;
    const size_t now = table_bytes(stages) + spark_tasks_bytes(&stage->tasks);
    return query_limits_hold(stages->limits, now - JP_MIN(now, bytes));
}

/* Of the task at this position, from the shortest. Rounding must not make it the longest. */
static int64_t run_time_at(const struct stage *stage, uint64_t position)
{
    const int64_t most = stage->longest.run_millis;
    const int64_t millis = spark_tasks_millis_at(&stage->tasks, position);
    return most == NOT_KNOWN ? millis : JP_MIN(millis, most);
}

static bool has_read_most(const struct stage *stage)
{
    const uint64_t read = stage_longest_read_bytes(stage);
    return read >= LEAST_HEAVY_BYTES && read > stage_read_bytes(stage) / 2;
}

/* The median is Spark's: of an even number of tasks, the longer of the two in the middle. */
static void judge_skew(struct stage *stage)
{
    const uint64_t ended = spark_tasks_timed(&stage->tasks);
    const uint64_t others = ended - (ended > 0 && !stage->is_longest_running);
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
                              (!stage->is_longest_running || stage->running == 1);
    const bool is_exception = ended <= 2 || longest / 2 >= stage->median_millis;
    stage->is_skewed = is_exception && stage->skew >= SKEW_RATIO && excess >= LEAST_EXCESS_MILLIS &&
                       (excess >= WARM_UP_MILLIS || stands_alone || has_read_most(stage));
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
    for (uint32_t i = 0; i < stages->table.count; i++)
        stages_at(stages, i)->longest = stages_at(stages, i)->tasks.longest;
    for (uint32_t i = 0; i < stages->reports.count; i++) {
        const struct executor_report *report = jp_intern_entry(&stages->reports, i);
        struct stage *stage = stages_at(stages, report->stage);
        if (report->running.count <= 0 || !is_current(stages, report))
            continue;
        stage->running = jp_add_capped(stage->running, (uint64_t)report->running.count);
        if (spark_task_is_longer(&report->running, &stage->longest)) {
            stage->longest = report->running;
            stage->longest_executor = report->executor;
            stage->is_longest_running = true;
        }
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

const char *stage_failure(const struct stage *stage)
{
    return stage->tasks.failure ? json_string_value(stage->tasks.failure) : "";
}

uint64_t stage_read_bytes(const struct stage *stage)
{
    return jp_add_capped(stage->tasks.sums[SUM_SHUFFLE_READ_BYTES],
                         stage->tasks.sums[SUM_INPUT_BYTES]);
}

uint64_t stage_longest_read_bytes(const struct stage *stage)
{
    return jp_add_capped((uint64_t)JP_MAX(stage->longest.shuffle_read_bytes, 0),
                         (uint64_t)JP_MAX(stage->longest.input_bytes, 0));
}

uint64_t stage_failed_tasks(const struct stage *stage)
{
    return jp_add_capped(stage->tasks.sums[SUM_FAILED], stage->lost_tasks);
}
