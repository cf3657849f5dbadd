#include "query/size/members.h"

#include "rollup/cluster_records.h"
#include "rollup/events.h"
#include "rollup/figures.h"
#include "select/selection.h"

#include <errno.h>
#include <math.h>

/* About what one takes. */
#define MEMBER_BYTES 32768
/* No true figure is larger, and sums and products of these stay finite. */
#define LARGEST_NUMBER 0x1p63

double known_number(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && number <= LARGEST_NUMBER ? number : NAN;
}

static struct member *member_at(const struct members *members, const json_t *index)
{
    return index ? JP_ITEMS(members->items, struct member) + json_integer_value(index) : NULL;
}

struct member *members_find(const struct members *members, const char *uuid)
{
    return member_at(members, json_object_get(members->places, uuid));
}

void members_init(struct members *members, struct query_limits *limits)
{
    *members = (struct members){.limits = limits,
                                .stages = {.key_size = offsetof(struct stage_tasks, member),
                                           .entry_size = sizeof(struct stage_tasks)}};
}

static int add_member(struct members *members, const struct jp_record *record)
{
    members->places = members->places ? members->places : json_object();
    const json_int_t index = (json_int_t)JP_LENGTH(members->items, struct member);
    if (!jp_buffer_reserve(&members->items, sizeof(struct member)) ||
        json_object_set_new(members->places, record->process_uuid, json_integer(index)) != 0)
        return -ENOMEM;
    const struct member member = {
        .identity = json_pack("{ss ss}", "role", filter_value("role", record->json, NULL),
                              "executor", filter_value("executor", record->json, NULL)),
        .slots = json_object(),
        .memory = json_object(),
        .first_millis = record->start_millis,
        .heap_after_gc = NAN,
        .python_nanos = NAN,
        .collections = NAN,
        .pause_millis = NAN};
    jp_buffer_append(&members->items, &member, sizeof(member));
    if (!member.identity || !member.slots || !member.memory)
        return -ENOMEM;
    return query_limits_hold(members->limits, MEMBER_BYTES);
}

void members_free(struct members *members)
{
    for (size_t i = 0; i < JP_LENGTH(members->items, struct member); i++) {
        const struct member *member = JP_ITEMS(members->items, struct member) + i;
        json_decref(member->identity);
        json_decref(member->request);
        json_decref(member->slots);
        json_decref(member->memory);
    }
    jp_buffer_free(&members->items);
    json_decref(members->places);
    for (uint32_t i = 0; i < members->stages.count; i++)
        spark_tasks_free(&((struct stage_tasks *)jp_intern_entry(&members->stages, i))->sum);
    jp_intern_free(&members->stages);
}

static int add_executor(struct members *members, struct member *member,
                        const struct jp_record *record)
{
    const bool is_first = !member->request;
    if (is_first || record->seq > jp_field_integer(member->request, "seq")) {
        json_decref(member->request);
        member->request = json_incref(record->json);
    }
    const int result = figures_add_statistics(member->slots, record);
    return result == 0 && is_first ? query_limits_hold(members->limits, record->footprint) : result;
}

static int add_memory(struct members *members, struct member *member,
                      const struct jp_record *record)
{
    const json_t *collectors = json_object_get(record->json, "gc");
    double collections = 0;
    double pause_millis = 0;
    for (size_t i = 0; i < json_array_size(collectors); i++) {
        const json_t *collector = json_array_get(collectors, i);
        const char *name = jp_field_text(collector, "name");
        const bool is_cycles = name && strstr(name, " Cycles");
        member->has_concurrent_gc |= is_cycles;
        collections += known_number(collector, "collectionCount");
        pause_millis += is_cycles ? 0 : known_number(collector, "collectionTime");
    }
    if (json_array_size(collectors) > 0) {
        member->collections = fmax(member->collections, collections);
        member->pause_millis = fmax(member->pause_millis, pause_millis);
    }
    return figures_add_statistics(member->memory, record);
}

static int add_pause(struct members *members, struct member *member, const struct jp_record *record)
{
    if (pause_peak_heap(record->json) > 0)
        member->heap_after_gc = fmax(member->heap_after_gc, (double)pause_peak_heap(record->json));
    return 0;
}

void member_note_error(struct member *member, const char *message)
{
    /* The JVM's own two, and Spark's when a task cannot get its share of the heap. */
    static const char *const of_heap[] = {"Java heap space", "GC overhead limit",
                                          "Unable to acquire", "UNABLE_TO_ACQUIRE_MEMORY"};
    bool is_of_heap = false;
    for (size_t i = 0; message && i < JP_COUNT(of_heap); i++)
        is_of_heap |= strstr(message, of_heap[i]) != NULL;
    member->has_heap_error |= is_of_heap;
    member->has_other_error |= !is_of_heap;
}

static int add_error(struct members *members, struct member *member, const struct jp_record *record)
{
    member_note_error(member, jp_field_text(record->json, "message"));
    return 0;
}

static int add_to_stage(struct members *members, int64_t key, size_t member, const json_t *tasks)
{
    struct jp_intern *stages = &members->stages;
    size_t before = jp_intern_bytes(stages);
    const uint32_t known = stages->count;
    const uint32_t number = jp_intern(stages, &key, sizeof(key));
    if (stages->failed)
        return -ENOMEM;
    struct stage_tasks *stage = jp_intern_entry(stages, number);
    if (number == known) {
        stage->member = member;
        spark_tasks_init(&stage->sum);
    }
    before += spark_tasks_bytes(&stage->sum);
    if (spark_tasks_add(&stage->sum, tasks) != 0)
        return -ENOMEM;
    const size_t now = jp_intern_bytes(stages) + spark_tasks_bytes(&stage->sum);
    return query_limits_hold(members->limits, now - JP_MIN(now, before));
}

static int add_tasks(struct members *members, struct member *member, const struct jp_record *record)
{
    const json_t *tasks = record->json;
    const int64_t index = member - JP_ITEMS(members->items, struct member);
    const char *failure = jp_field_text(tasks, "failure");
    if (failure && strstr(failure, "OutOfMemoryError")) {
        member->has_heap_error |= strstr(failure, "SparkOutOfMemoryError") != NULL;
        member->has_other_error |= strstr(failure, "SparkOutOfMemoryError") == NULL;
    }
    member->tasks_millis = JP_MAX(member->tasks_millis, jp_field_integer(tasks, "endMillis"));
    if (known_number(json_object_get(tasks, "running"), "count") > 0)
        member->running_millis =
            JP_MAX(member->running_millis, jp_field_integer(tasks, "endMillis"));

    const int64_t stage = spark_number(tasks, "stage");
    if (stage == NOT_KNOWN && !record->is_rollup)
        return 0;
    return add_to_stage(members, stage != NOT_KNOWN ? stage : -1 - index, (size_t)index, tasks);
}

static const struct {
    const char *type;
    int (*add)(struct members *members, struct member *member, const struct jp_record *record);
} readers[] = {
    {SPARK_EXECUTOR_TYPE, add_executor}, {"CpuAndMemory", add_memory},  {PAUSE_TYPE, add_pause},
    {OUT_OF_MEMORY_TYPE, add_error},     {SPARK_TASKS_TYPE, add_tasks},
};

const char *const member_record_types[] = {SPARK_EXECUTOR_TYPE, "CpuAndMemory",   PAUSE_TYPE,
                                           OUT_OF_MEMORY_TYPE,  SPARK_TASKS_TYPE, NULL};

int members_add(void *context, const struct jp_record *record)
{
    struct members *members = context;
    size_t reader = 0;
    while (reader < JP_COUNT(readers) && strcmp(readers[reader].type, record->type) != 0)
        reader++;
    if (reader == JP_COUNT(readers))
        return 0;
    const bool is_known = members_find(members, record->process_uuid);
    const int result = is_known ? 0 : add_member(members, record);
    struct member *member = members_find(members, record->process_uuid);
    if (result != 0 || !member)
        return result != 0 ? result : -ENOMEM;
    member->first_millis = JP_MIN(member->first_millis, record->start_millis);
    member->last_millis = JP_MAX(member->last_millis, record->epoch_millis);
    return readers[reader].add(members, member, record);
}

struct request member_request(const struct member *member)
{
    const json_t *record = member->request;
    return (struct request){.cores = known_number(record, "cores"),
                            .task_cpus = known_number(record, "taskCpus"),
                            .heap_bytes = known_number(record, "heapBytes"),
                            .overhead_bytes = known_number(record, "overheadBytes"),
                            .off_heap_bytes = known_number(record, "offHeapBytes"),
                            .python_bytes = known_number(record, "pythonBytes"),
                            .container_bytes = known_number(record, "containerBytes")};
}

static bool are_equal(double one, double other)
{
    return one == other || (isnan(one) && isnan(other));
}

bool requests_are_equal(const struct request *one, const struct request *other)
{
    return are_equal(one->cores, other->cores) && are_equal(one->task_cpus, other->task_cpus) &&
           are_equal(one->heap_bytes, other->heap_bytes) &&
           are_equal(one->overhead_bytes, other->overhead_bytes) &&
           are_equal(one->off_heap_bytes, other->off_heap_bytes) &&
           are_equal(one->python_bytes, other->python_bytes);
}
