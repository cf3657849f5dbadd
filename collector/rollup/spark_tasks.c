#include "rollup/spark_tasks.h"

#include <errno.h>

#define FAILURE_MILLIS "failureMillis"

struct run_time {
    int64_t millis;
    uint64_t count;
};

/* A record's field, and the int64_t that holds it in a struct. */
struct field {
    const char *name;
    size_t offset;
};

static const char *const sum_names[TASK_SUMS] = {
    [SUM_SUCCEEDED] = "succeeded",
    [SUM_FAILED] = "failed",
    [SUM_KILLED] = "killed",
    [SUM_RUN_MILLIS] = "totalRunMillis",
    [SUM_CPU_NANOS] = "cpuNanos",
    [SUM_GC_MILLIS] = "gcMillis",
    [SUM_INPUT_BYTES] = "inputBytes",
    [SUM_OUTPUT_BYTES] = "outputBytes",
    [SUM_SHUFFLE_READ_BYTES] = "shuffleReadBytes",
    [SUM_SHUFFLE_WRITE_BYTES] = "shuffleWriteBytes",
    [SUM_SPILL_BYTES] = "spillBytes",
    [SUM_MEMORY_SPILL_BYTES] = "memorySpillBytes",
};

static const struct field largest_fields[] = {
    {"stage", offsetof(struct spark_tasks, stage)},
    {"query", offsetof(struct spark_tasks, query)},
    {"seq", offsetof(struct spark_tasks, seq)},
    {"endMillis", offsetof(struct spark_tasks, end_millis)},
    {"epochMillis", offsetof(struct spark_tasks, epoch_millis)},
    {"peakExecutionBytes", offsetof(struct spark_tasks, peak_execution_bytes)},
};

static const struct field task_fields[] = {
    {"count", offsetof(struct spark_task, count)},
    {"index", offsetof(struct spark_task, index)},
    {"attempt", offsetof(struct spark_task, attempt)},
    {"runMillis", offsetof(struct spark_task, run_millis)},
    {"cpuNanos", offsetof(struct spark_task, cpu_nanos)},
    {"gcMillis", offsetof(struct spark_task, gc_millis)},
    {"inputBytes", offsetof(struct spark_task, input_bytes)},
    {"shuffleReadBytes", offsetof(struct spark_task, shuffle_read_bytes)},
    {"shuffleReadRecords", offsetof(struct spark_task, shuffle_read_records)},
    {"spillBytes", offsetof(struct spark_task, spill_bytes)},
};

static int64_t load(const void *holder, const struct field *field)
{
    int64_t number;
    memcpy(&number, (const char *)holder + field->offset, sizeof(number));
    return number;
}

static void store(void *holder, const struct field *field, int64_t number)
{
    memcpy((char *)holder + field->offset, &number, sizeof(number));
}

static int64_t as_number(const json_t *value)
{
    return json_is_integer(value) ? JP_MAX(json_integer_value(value), NOT_KNOWN) : NOT_KNOWN;
}

int64_t spark_number(const json_t *object, const char *key)
{
    return as_number(json_object_get(object, key));
}

struct spark_task spark_task_read(const json_t *task)
{
    struct spark_task read = {0};
    for (size_t i = 0; i < JP_COUNT(task_fields); i++)
        store(&read, &task_fields[i], spark_number(task, task_fields[i].name));
    return read;
}

bool spark_task_is_longer(const struct spark_task *task, const struct spark_task *other)
{
    const int order = JP_COMPARE(task->run_millis, other->run_millis);
    return task->run_millis != NOT_KNOWN && (order != 0 ? order > 0 : task->index < other->index);
}

void spark_tasks_init(struct spark_tasks *sum)
{
    *sum = (struct spark_tasks){.start_millis = NOT_KNOWN,
                                .longest = spark_task_read(NULL),
                                .running = spark_task_read(NULL),
                                .failure_millis = NOT_KNOWN};
    for (size_t i = 0; i < JP_COUNT(largest_fields); i++)
        store(sum, &largest_fields[i], NOT_KNOWN);
}

void spark_tasks_free(struct spark_tasks *sum)
{
    jp_buffer_free(&sum->run_times);
    json_decref(sum->description);
    json_decref(sum->failure);
}

/* An agent has rounded its times already. Cutting any others bounds the number of distinct ones. */
static int64_t three_digits(int64_t millis)
{
    int64_t unit = 1;
    while (millis / unit >= 1000)
        unit *= 10;
    return millis - millis % unit;
}

/* The times are distinct and ascending. */
static void add_time(struct jp_buffer *run_times, struct run_time time)
{
    const size_t count = JP_LENGTH(*run_times, struct run_time);
    struct run_time *times = JP_ITEMS(*run_times, struct run_time);
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (times[middle].millis < time.millis)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < count && times[low].millis == time.millis) {
        times[low].count = jp_add_capped(times[low].count, time.count);
        return;
    }
    jp_buffer_append(run_times, &time, sizeof(time));
    if (run_times->failed)
        return;
    times = JP_ITEMS(*run_times, struct run_time);
    memmove(&times[low + 1], &times[low], (count - low) * sizeof(time));
    times[low] = time;
}

static void add_times(struct spark_tasks *sum, const json_t *pairs)
{
    sum->has_run_times |= json_is_array(pairs);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const int64_t millis = as_number(json_array_get(json_array_get(pairs, i), 0));
        const int64_t count = as_number(json_array_get(json_array_get(pairs, i), 1));
        if (millis != NOT_KNOWN && count > 0)
            add_time(&sum->run_times, (struct run_time){three_digits(millis), (uint64_t)count});
    }
}

static void keep_longer(struct spark_task *held, const json_t *task)
{
    const struct spark_task read = spark_task_read(task);
    if (spark_task_is_longer(&read, held))
        *held = read;
}

static void add_running(struct spark_tasks *sum, const json_t *record)
{
    const int order = JP_COMPARE(spark_number(record, "endMillis"), sum->end_millis);
    if (order > 0)
        sum->running = spark_task_read(NULL);
    if (order >= 0)
        keep_longer(&sum->running, json_object_get(record, "running"));
}

static bool comes_first(const json_t *text, const json_t *held)
{
    return !held || strcmp(json_string_value(text), json_string_value(held)) < 0;
}

static void keep_text(json_t **held, json_t *text)
{
    json_incref(text);
    json_decref(*held);
    *held = text;
}

static void add_texts(struct spark_tasks *sum, const json_t *record)
{
    json_t *description = json_object_get(record, "description");
    if (json_is_string(description) && comes_first(description, sum->description))
        keep_text(&sum->description, description);
    json_t *failure = json_object_get(record, "failure");
    const int64_t own = spark_number(record, FAILURE_MILLIS);
    const int64_t millis = own != NOT_KNOWN ? own : spark_number(record, "endMillis");
    const int order = JP_COMPARE(millis, sum->failure_millis);
    if (json_is_string(failure) && (order != 0 ? order > 0 : comes_first(failure, sum->failure))) {
        keep_text(&sum->failure, failure);
        sum->failure_millis = millis;
    }
}

int spark_tasks_add(struct spark_tasks *sum, const json_t *record)
{
    add_running(sum, record);
    add_texts(sum, record);
    add_times(sum, json_object_get(record, "runMillis"));
    keep_longer(&sum->longest, json_object_get(record, "longest"));
    for (size_t i = 0; i < TASK_SUMS; i++) {
        const int64_t more = spark_number(record, sum_names[i]);
        sum->has_sum[i] |= more != NOT_KNOWN;
        sum->sums[i] = jp_add_capped(sum->sums[i], (uint64_t)JP_MAX(more, 0));
    }
    for (size_t i = 0; i < JP_COUNT(largest_fields); i++) {
        const struct field *field = &largest_fields[i];
        store(sum, field, JP_MAX(load(sum, field), spark_number(record, field->name)));
    }
    const int64_t start = spark_number(record, "startMillis");
    if (start != NOT_KNOWN && (sum->start_millis == NOT_KNOWN || start < sum->start_millis))
        sum->start_millis = start;
    return sum->run_times.failed ? -ENOMEM : 0;
}

/* Returns 0 or -1, as do the next two. They leave out what is not known. */
static int put_number(json_t *object, const char *key, int64_t number)
{
    return number == NOT_KNOWN ? 0 : json_object_set_new_nocheck(object, key, json_integer(number));
}

static int put_task(json_t *record, const char *key, const struct spark_task *task)
{
    if (task->run_millis == NOT_KNOWN)
        return 0;
    json_t *value = json_object();
    int failed = 0;
    for (size_t i = 0; i < JP_COUNT(task_fields); i++)
        failed |= put_number(value, task_fields[i].name, load(task, &task_fields[i]));
    return json_object_set_new_nocheck(record, key, value) | failed;
}

static int put_times(json_t *record, const struct spark_tasks *sum)
{
    if (!sum->has_run_times)
        return 0;
    json_t *pairs = json_array();
    int failed = 0;
    for (size_t i = 0; i < JP_LENGTH(sum->run_times, struct run_time); i++) {
        const struct run_time *time = JP_ITEMS(sum->run_times, struct run_time) + i;
        failed |= json_array_append_new(
            pairs, json_pack("[II]", (json_int_t)time->millis, (json_int_t)time->count));
    }
    return json_object_set_new_nocheck(record, "runMillis", pairs) | failed;
}

json_t *spark_tasks_to_json(const struct spark_tasks *sum)
{
    json_auto_t *record =
        json_pack("{sO* sO*}", "description", sum->description, "failure", sum->failure);
    int failed = put_number(record, "startMillis", sum->start_millis);
    for (size_t i = 0; i < JP_COUNT(largest_fields); i++)
        failed |= put_number(record, largest_fields[i].name, load(sum, &largest_fields[i]));
    for (size_t i = 0; i < TASK_SUMS; i++)
        failed |= sum->has_sum[i] ? put_number(record, sum_names[i], (int64_t)sum->sums[i]) : 0;
    failed |= put_number(record, FAILURE_MILLIS, sum->failure_millis);
    failed |= put_times(record, sum);
    failed |= put_task(record, "longest", &sum->longest);
    failed |= put_task(record, "running", &sum->running);
    return failed ? NULL : json_incref(record);
}

size_t spark_tasks_bytes(const struct spark_tasks *sum)
{
    return sum->run_times.capacity + json_string_length(sum->description) +
           json_string_length(sum->failure);
}

uint64_t spark_tasks_timed(const struct spark_tasks *sum)
{
    uint64_t count = 0;
    for (size_t i = 0; i < JP_LENGTH(sum->run_times, struct run_time); i++)
        count = jp_add_capped(count, JP_ITEMS(sum->run_times, struct run_time)[i].count);
    return count;
}

int64_t spark_tasks_millis_at(const struct spark_tasks *sum, uint64_t place)
{
    const struct run_time *times = JP_ITEMS(sum->run_times, struct run_time);
    for (size_t i = 0; i < JP_LENGTH(sum->run_times, struct run_time); i++) {
        if (place < times[i].count)
            return times[i].millis;
        place -= times[i].count;
    }
    return NOT_KNOWN;
}
