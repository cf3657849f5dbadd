#include "rollup/spark_tasks.h"

#include <errno.h>

static const char *const summed_fields[] = {
    "succeeded",  "failed",           "killed",      "totalRunMillis",   "cpuNanos",
    "gcMillis",   "inputBytes",       "outputBytes", "shuffleReadBytes", "shuffleWriteBytes",
    "spillBytes", "memorySpillBytes",
};
static const char *const largest_fields[] = {"stage",     "query",       "peakExecutionBytes",
                                             "endMillis", "epochMillis", "seq"};
/* When the window of a sum's `failure` ended. */
#define FAILURE_MILLIS "failureMillis"

/* Negative if there is none. */
static int64_t amount(const json_t *value)
{
    return json_is_integer(value) ? json_integer_value(value) : -1;
}

static int64_t field(const json_t *object, const char *key)
{
    return amount(json_object_get(object, key));
}

/* Returns 0 or -1, as do the functions below. It leaves the field alone for a negative number. */
static int set_field(json_t *sum, const char *key, int64_t number)
{
    if (number < 0 || json_integer_set(json_object_get(sum, key), number) == 0)
        return 0;
    return json_object_set_new_nocheck(sum, key, json_integer(number));
}

static int64_t plus(int64_t held, int64_t more)
{
    return more < 0 ? held : (int64_t)jp_add_capped((uint64_t)JP_MAX(held, 0), (uint64_t)more);
}

/* An agent has rounded its times already. Cutting any others bounds the number of distinct ones. */
static int64_t three_digits(int64_t millis)
{
    int64_t unit = 1;
    while (millis / unit >= 1000)
        unit *= 10;
    return millis - millis % unit;
}

static int add_time(json_t *pairs, int64_t millis, int64_t count)
{
    size_t low = 0;
    for (size_t high = json_array_size(pairs); low < high;) {
        const size_t middle = (low + high) / 2;
        if (amount(json_array_get(json_array_get(pairs, middle), 0)) < millis)
            low = middle + 1;
        else
            high = middle;
    }
    const json_t *pair = json_array_get(pairs, low);
    json_t *held = json_array_get(pair, 1);
    if (amount(json_array_get(pair, 0)) == millis)
        return json_integer_set(held, plus(amount(held), count));
    return json_array_insert_new(pairs, low,
                                 json_pack("[II]", (json_int_t)millis, (json_int_t)count));
}

static int add_times(json_t *sum, const json_t *pairs)
{
    if (!json_is_array(pairs))
        return 0;
    int failed =
        json_object_get(sum, "runMillis") ? 0 : json_object_set_new(sum, "runMillis", json_array());
    for (size_t i = 0; !failed && i < json_array_size(pairs); i++) {
        const int64_t millis = amount(json_array_get(json_array_get(pairs, i), 0));
        const int64_t count = amount(json_array_get(json_array_get(pairs, i), 1));
        if (millis >= 0 && count > 0)
            failed = add_time(json_object_get(sum, "runMillis"), three_digits(millis), count);
    }
    return failed;
}

/* Of two that took equally long, the one with the lower index counts. */
static bool is_longer(const json_t *task, const json_t *held)
{
    const int order = JP_COMPARE(field(task, "runMillis"), field(held, "runMillis"));
    return field(task, "runMillis") >= 0 &&
           (order != 0 ? order > 0 : field(task, "index") < field(held, "index"));
}

static int add_running(json_t *sum, const json_t *record)
{
    json_t *running = json_object_get(record, "running");
    const int order = JP_COMPARE(field(record, "endMillis"), field(sum, "endMillis"));
    if (order > 0)
        json_object_del(sum, "running");
    return order >= 0 && is_longer(running, json_object_get(sum, "running"))
               ? json_object_set(sum, "running", running)
               : 0;
}

static int add_failure(json_t *sum, const json_t *record)
{
    const char *failure = jp_field_text(record, "failure");
    const char *held = jp_field_text(sum, "failure");
    const int64_t own = field(record, FAILURE_MILLIS);
    const int64_t millis = own >= 0 ? own : field(record, "endMillis");
    const int order = JP_COMPARE(millis, field(sum, FAILURE_MILLIS));
    if (!failure || (held && (order != 0 ? order < 0 : strcmp(failure, held) >= 0)))
        return 0;
    return json_object_set(sum, "failure", json_object_get(record, "failure")) |
           set_field(sum, FAILURE_MILLIS, millis);
}

int spark_tasks_add(json_t *sum, const json_t *record)
{
    int failed = add_running(sum, record) | add_failure(sum, record) |
                 add_times(sum, json_object_get(record, "runMillis"));
    for (size_t i = 0; i < JP_COUNT(summed_fields); i++) {
        const char *key = summed_fields[i];
        failed |= set_field(sum, key, plus(field(sum, key), field(record, key)));
    }
    for (size_t i = 0; i < JP_COUNT(largest_fields); i++) {
        const char *key = largest_fields[i];
        if (field(record, key) > field(sum, key))
            failed |= set_field(sum, key, field(record, key));
    }
    const int64_t start = field(record, "startMillis");
    if (field(sum, "startMillis") < 0 || start < field(sum, "startMillis"))
        failed |= set_field(sum, "startMillis", start);
    json_t *longest = json_object_get(record, "longest");
    if (is_longer(longest, json_object_get(sum, "longest")))
        failed |= json_object_set(sum, "longest", longest);
    const char *description = jp_field_text(record, "description");
    const char *held = jp_field_text(sum, "description");
    if (description && (!held || strcmp(description, held) < 0))
        failed |= json_object_set(sum, "description", json_object_get(record, "description"));
    return failed ? -ENOMEM : 0;
}

int64_t spark_tasks_millis_at(const json_t *sum, int64_t place)
{
    const json_t *pairs = json_object_get(sum, "runMillis");
    for (size_t i = 0; place >= 0 && i < json_array_size(pairs); i++) {
        const json_t *pair = json_array_get(pairs, i);
        place -= amount(json_array_get(pair, 1));
        if (place < 0)
            return amount(json_array_get(pair, 0));
    }
    return -1;
}
