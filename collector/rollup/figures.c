#include "rollup/figures.h"

#include "jvmpulse/formats/histogram_json.h"
#include "rollup/cluster_records.h"
#include "rollup/events.h"
#include "rollup/slow_calls.h"
#include "support/columns.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* Past this many records in a rollup, further values of an argument count as its "other". */
#define MAX_ARGUMENT_VALUES 10000

/* What a rollup's own fields say, or no longer holds once processes are merged. */
static const char *const identity_fields[] = {
    "type",     "processUuid", "service", "host", "appId",       "role",
    "executor", "labels",      "run",     "pod",  "containerId", JP_IDENTITY_PENDING,
};
static const char *const stamp_fields[] = {"schema", "seq", "epochMillis", "startMillis",
                                           "endMillis"};
static const char *const metric_types[] = {"CpuAndMemory", "IO", "ThreadInfo", "AgentStatus",
                                           SPARK_EXECUTOR_TYPE};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0)
            return true;
    }
    return false;
}

bool figures_are_metrics(const char *type)
{
    return is_among(type, metric_types, JP_COUNT(metric_types));
}

bool figures_roll_up(const char *type)
{
    return strcmp(type, "MethodLatency") == 0 || strcmp(type, "MethodArgument") == 0 ||
           strcmp(type, "EndpointLatency") == 0 || strcmp(type, SLOW_CALLS_TYPE) == 0 ||
           is_event_type(type) || is_cluster_type(type) || figures_are_metrics(type);
}

enum operation {
    LEAST,
    MOST,
    SUM,
};

/* Whole numbers stay whole. A sum stops at the largest number that JSON readers take. */
static json_t *combine(json_t *a, json_t *b, enum operation operation)
{
    if (!json_is_number(a) || !json_is_number(b))
        return json_incref(json_is_number(a) ? a : b);
    const bool are_whole = json_is_integer(a) && json_is_integer(b);
    const json_int_t x = json_integer_value(a);
    const json_int_t y = json_integer_value(b);
    const bool is_less = are_whole ? x < y : json_number_value(a) < json_number_value(b);
    if (operation != SUM)
        return json_incref(is_less == (operation == LEAST) ? a : b);
    json_int_t sum;
    if (are_whole)
        return json_integer(__builtin_add_overflow(x, y, &sum) ? (x < 0 ? INT64_MIN : INT64_MAX)
                                                               : sum);
    const double real = json_number_value(a) + json_number_value(b);
    return json_real(JP_MAX(-DBL_MAX, JP_MIN(real, DBL_MAX)));
}

/* Returns 0 or -1, as do the functions below. */
static int fold(json_t *into, const char *key, json_t *value, enum operation operation)
{
    if (!json_is_number(value))
        return 0;
    return json_object_set_new_nocheck(into, key,
                                       combine(json_object_get(into, key), value, operation));
}

static int fold_field(json_t *into, const json_t *from, const char *key, enum operation operation)
{
    return fold(into, key, json_object_get(from, key), operation);
}

static int add_calls(json_t *into, const json_t *from)
{
    struct jp_histogram sum = {0};
    struct jp_histogram part = {0};
    const char *cause;
    int failed = jp_histogram_from_json(json_object_get(into, "histogram"), &sum, &cause) != 0 ||
                 jp_histogram_from_json(json_object_get(from, "histogram"), &part, &cause) != 0 ||
                 jp_histogram_merge(&sum, &part) != 0 ||
                 json_object_set_new(into, "histogram", jp_histogram_to_json(&sum)) != 0;
    jp_histogram_free(&sum);
    jp_histogram_free(&part);
    failed |= fold_field(into, from, "count", SUM) | fold_field(into, from, "thrown", SUM) |
              fold_field(into, from, "sumNanos", SUM) | fold_field(into, from, "minNanos", LEAST) |
              fold_field(into, from, "maxNanos", MOST);
    return failed ? -1 : 0;
}

static const struct {
    const char *name;
    enum operation operation;
} statistics[] = {{"min", LEAST}, {"max", MOST}, {"sum", SUM}, {"count", SUM}};

static uint64_t bytes_in(const json_t *object, const char *key)
{
    return (uint64_t)JP_MAX(jp_field_integer(object, key), 0);
}

static int add_resident_sums(json_t *numbers)
{
    const json_t *parts = json_object_get(numbers, "rssParts");
    const json_t *children = json_object_get(numbers, "children");
    const uint64_t own = bytes_in(numbers, "vmRSS");
    const uint64_t all = jp_add_capped(own, bytes_in(children, "rssBytes"));
    const uint64_t heap = jp_add_capped(bytes_in(parts, "heap"), bytes_in(parts, "heapAliases"));
    int failed = 0;
    if (own > 0 && children)
        failed |= json_object_set_new(numbers, RSS_WITH_CHILDREN, json_integer((json_int_t)all));
    if (own > heap && json_object_get(parts, "heap"))
        failed |=
            json_object_set_new(numbers, RSS_OUTSIDE_HEAP, json_integer((json_int_t)(all - heap)));
    return failed;
}

static int add_window_cpu(json_t *numbers)
{
    const json_t *cores = json_object_get(numbers, "processCpuCores");
    const double millis =
        json_number_value(cores) * ((double)jp_field_integer(numbers, "endMillis") -
                                    (double)jp_field_integer(numbers, "startMillis"));
    if (!json_is_number(cores) || json_number_value(cores) < 0 || millis < 0 || millis > 0x1p62)
        return 0;
    return json_object_set_new(numbers, WINDOW_CPU_MILLIS, json_integer(llround(millis)));
}

/* A copy of a raw record, with the numbers of some objects as fields such as "rssParts.heap". */
static json_t *with_nested_numbers(json_t *record)
{
    static const char *const objects[] = {"rssParts", "children"};
    json_auto_t *numbers = json_copy(record);
    for (size_t i = 0; i < JP_COUNT(objects); i++) {
        const char *key;
        json_t *value;
        json_object_foreach (json_object_get(record, objects[i]), key, value) {
            JP_AUTO_BUFFER struct jp_buffer name = {0};
            jp_buffer_printf(&name, "%s.%s", objects[i], key);
            if (name.failed || json_object_set_nocheck(numbers, name.data, value) != 0)
                return NULL;
        }
    }
    return (add_resident_sums(numbers) | add_window_cpu(numbers)) == 0 ? json_incref(numbers)
                                                                       : NULL;
}

/* Adds the statistics of a rollup's record, or else the numbers of a raw one. */
static int add_statistics(json_t *into, json_t *record, const json_t *given)
{
    json_auto_t *one = json_integer(1);
    int failed = fold(into, "records", given ? json_object_get(given, "records") : one, SUM);
    json_auto_t *raw = given ? NULL : with_nested_numbers(record);
    if (!given && !raw)
        return -1;
    for (size_t i = 0; i < JP_COUNT(statistics); i++) {
        const char *name = statistics[i].name;
        if (!json_object_get(into, name))
            failed |= json_object_set_new(into, name, json_object());
        json_t *sums = json_object_get(into, name);
        json_t *numbers = given ? json_object_get(given, name) : raw;
        const bool counts = !given && strcmp(name, "count") == 0;
        const char *key;
        json_t *value;
        json_object_foreach (numbers, key, value) {
            /* A negative number says that the agent does not know the figure. */
            if (json_is_number(value) && json_number_value(value) >= 0 &&
                !is_among(key, stamp_fields, JP_COUNT(stamp_fields)))
                failed |= fold(sums, key, counts ? one : value, statistics[i].operation);
        }
    }
    return failed;
}

/* A copy that shares the values, so those are replaced and never changed. */
static json_t *copy_figures(json_t *record)
{
    json_t *copy = json_copy(record);
    for (size_t i = 0; i < JP_COUNT(identity_fields); i++)
        json_object_del(copy, identity_fields[i]);
    json_object_del(copy, ROLLUP_FIELD);
    if (!json_object_get(copy, "startMillis"))
        json_object_set(copy, "startMillis", json_object_get(copy, "epochMillis"));
    return copy;
}

/* Counters run from the process's start, so the latest record has all that they counted. */
static int add_metrics(json_t *merged, json_t *record, const json_t *given)
{
    json_auto_t *held = json_incref(json_object_get(merged, ""));
    const bool is_later = !held || jp_field_integer(record, "seq") > jp_field_integer(held, "seq");
    json_auto_t *copy = copy_figures(record);
    json_auto_t *sums = held ? json_incref(json_object_get(held, ROLLUP_FIELD)) : json_object();
    json_t *latest = is_later ? copy : held;
    return json_object_set(merged, "", latest) | json_object_set(latest, ROLLUP_FIELD, sums) |
           fold_field(latest, is_later ? held : copy, "startMillis", LEAST) |
           add_statistics(sums, record, given);
}

static void put_method_key(struct jp_buffer *key, const json_t *record, const char *last)
{
    const char *const parts[] = {jp_field_text(record, "className"),
                                 jp_field_text(record, "methodName"), jp_field_text(record, last)};
    key->size = 0;
    for (size_t i = 0; i < JP_COUNT(parts); i++)
        jp_buffer_printf(key, "%zu %s", parts[i] ? strlen(parts[i]) : 0, parts[i] ? parts[i] : "");
}

/* Turns arg.N.VALUE into arg.N:other. */
static int count_as_other(json_t *record)
{
    const char *name = jp_field_text(record, "metricName");
    const char *dot = name && strchr(name, '.') ? strchr(strchr(name, '.') + 1, '.') : NULL;
    if (!dot)
        return 0;
    return json_object_set_new(record, "metricName",
                               json_sprintf("%.*s:other", (int)(dot - name), name));
}

static int add_method(json_t *merged, const char *type, json_t *record)
{
    const bool is_argument = strcmp(type, "MethodArgument") == 0;
    /* The methods query passes over such a record, whose minimum is not that of any call. */
    if (!is_argument && jp_field_integer(record, "count") == 0)
        return 0;
    const char *last = is_argument ? "metricName" : "descriptor";
    last = strcmp(type, "EndpointLatency") == 0 ? "endpoint" : last;
    json_auto_t *copy = copy_figures(record);
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    put_method_key(&key, copy, last);
    if (is_argument && json_object_size(merged) >= MAX_ARGUMENT_VALUES &&
        !json_object_get(merged, key.data)) {
        key.failed |= count_as_other(copy) != 0;
        put_method_key(&key, copy, last);
    }
    if (key.failed || !copy)
        return -1;
    json_t *held = json_object_get(merged, key.data);
    if (!held)
        return json_object_set_nocheck(merged, key.data, copy);
    return (is_argument ? fold_field(held, copy, "metricValue", SUM) : add_calls(held, copy)) |
           fold_field(held, copy, "startMillis", LEAST) |
           fold_field(held, copy, "endMillis", MOST) | fold_field(held, copy, "epochMillis", MOST) |
           fold_field(held, copy, "seq", MOST);
}

/* A rollup of several processes cannot tell whose an event was, so that stays with it. */
static int add_event(json_t *merged, const char *type, json_t *record, json_t *given)
{
    static const char *const kept_fields[] = {"processUuid", "service", "host"};
    json_auto_t *copy = copy_figures(record);
    for (size_t i = 0; i < JP_COUNT(kept_fields); i++) {
        if (json_object_set(copy, kept_fields[i], json_object_get(record, kept_fields[i])) != 0)
            return -ENOMEM;
    }
    if (given && json_object_set(copy, ROLLUP_FIELD, given) != 0)
        return -ENOMEM;
    return events_roll_up(merged, type, copy);
}

static int add(json_t *merged, const char *type, json_t *record, json_t *given)
{
    if (is_event_type(type))
        return add_event(merged, type, record, given);
    if (is_cluster_type(type)) {
        json_auto_t *copy = copy_figures(record);
        return copy ? cluster_records_add(merged, type, copy) : -ENOMEM;
    }
    const int result = figures_are_metrics(type) ? add_metrics(merged, record, given)
                                                 : add_method(merged, type, record);
    return result == 0 ? 0 : -ENOMEM;
}

int figures_add(json_t *merged, const struct jp_record *record)
{
    return add(merged, record->type, record->json, NULL);
}

int figures_add_statistics(json_t *sums, const struct jp_record *record)
{
    const json_t *given = record->is_rollup ? json_object_get(record->json, ROLLUP_FIELD) : NULL;
    return add_statistics(sums, record->json, given) == 0 ? 0 : -ENOMEM;
}

int figures_add_content(json_t *merged, const char *type, const struct rollup_content *content,
                        struct jp_error *error)
{
    json_auto_t *records = NULL;
    int result = figures_read(content, &records, error);
    for (size_t i = 0; result == 0 && i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        result = add(merged, type, record, json_object_get(record, ROLLUP_FIELD));
    }
    return result;
}

int figures_write(json_t *merged, const char *type, struct jp_buffer *out)
{
    if (is_cluster_type(type) && cluster_records_trim(merged, type) != 0)
        return -ENOMEM;
    json_auto_t *records = json_array();
    const char *key;
    json_t *record;
    json_object_foreach (merged, key, record) {
        if (json_array_append(records, record) != 0)
            return -ENOMEM;
    }
    JP_AUTO_FREE char *text = json_dumps(records, JSON_COMPACT);
    if (!text)
        return -ENOMEM;
    return columns_pack(NULL, &(struct jp_buffer){.data = text, .size = strlen(text)}, 1, out);
}

int figures_read(const struct rollup_content *content, json_t **out, struct jp_error *error)
{
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    struct column text;
    const int result = columns_open(content->totals, &bytes, &text, 1);
    *out = result == 0 ? json_loadb((char *)text.at, column_bytes_left(&text), 0, NULL) : NULL;
    return result == -ENOMEM || json_is_array(*out) ? result : jp_fail(error, -EIO, ROLLUP_DAMAGED);
}
