#include "rollup/cluster_records.h"

#include "jvmpulse/buffer.h"
#include "rollup/spark_tasks.h"

#include <errno.h>
#include <inttypes.h>

/* The key of the record that stands for those that were left out. */
#define REST ""

static bool is_tasks(const char *type)
{
    return strcmp(type, SPARK_TASKS_TYPE) == 0;
}

static bool is_flink(const char *type)
{
    return strcmp(type, FLINK_TASK_TYPE) == 0;
}

bool is_cluster_type(const char *type)
{
    return is_tasks(type) || is_flink(type) || strcmp(type, SPARK_STAGE_TYPE) == 0;
}

const char *cluster_type_label(const char *type)
{
    return is_flink(type) ? "operator" : "stage";
}

/* False for a record that does not say what it is about. */
static bool put_key(struct jp_buffer *key, const char *type, const json_t *record)
{
    const char *job = jp_field_text(record, "jobId");
    const char *vertex = jp_field_text(record, "vertexId");
    const json_t *stage = json_object_get(record, "stage");
    if (is_flink(type) ? !job || !vertex : !json_is_integer(stage) || json_integer_value(stage) < 0)
        return false;
    if (is_flink(type))
        jp_buffer_printf(key, "%zu %s%s", strlen(job), job, vertex);
    else
        jp_buffer_printf(key, "%" PRId64 " %" PRId64, jp_field_integer(record, "stage"),
                         is_tasks(type) ? 0 : jp_field_integer(record, "attempt"));
    return true;
}

static int add_tasks(json_t *kept, const char *key, const json_t *record)
{
    AUTO_SPARK_TASKS struct spark_tasks sum;
    spark_tasks_init(&sum);
    const bool failed = spark_tasks_add(&sum, json_object_get(kept, key)) != 0 ||
                        spark_tasks_add(&sum, record) != 0 ||
                        json_object_set_new_nocheck(kept, key, spark_tasks_to_json(&sum)) != 0;
    return failed ? -ENOMEM : 0;
}

/*
 * Adds the sum of `count` records to the rest. The other types have none of the figures of
 * SparkTasks, so their sum has only the times.
 */
static int omit(json_t *kept, struct spark_tasks *sum, uint64_t count)
{
    static const char *const of_one_stage[] = {"stage",   "query",   "description",  "longest",
                                               "running", "failure", "failureMillis"};
    const json_t *held = json_object_get(kept, REST);
    count = jp_add_capped(count, (uint64_t)jp_field_integer(held, OMITTED_FIELD));
    json_auto_t *rest = spark_tasks_add(sum, held) == 0 ? spark_tasks_to_json(sum) : NULL;
    for (size_t i = 0; i < JP_COUNT(of_one_stage); i++)
        json_object_del(rest, of_one_stage[i]);
    const bool failed =
        json_object_set_new(rest, OMITTED_FIELD, json_integer((json_int_t)count)) != 0 ||
        json_object_set(kept, REST, rest) != 0;
    return failed ? -ENOMEM : 0;
}

/* Takes the record that stands for the rest of a shorter slot, and ignores any other. */
static int add_rest(json_t *kept, const json_t *record)
{
    const int64_t omitted = jp_field_integer(record, OMITTED_FIELD);
    if (omitted <= 0)
        return 0;
    AUTO_SPARK_TASKS struct spark_tasks sum;
    spark_tasks_init(&sum);
    return spark_tasks_add(&sum, record) == 0 ? omit(kept, &sum, (uint64_t)omitted) : -ENOMEM;
}

int cluster_records_add(json_t *kept, const char *type, json_t *record)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    if (!put_key(&key, type, record))
        return add_rest(kept, record);
    if (key.failed)
        return -ENOMEM;
    const json_t *held = json_object_get(kept, key.data);
    int result = 0;
    if (is_tasks(type))
        result = add_tasks(kept, key.data, record);
    else if (!held || jp_field_integer(record, "seq") > jp_field_integer(held, "seq"))
        result = json_object_set_nocheck(kept, key.data, record) == 0 ? 0 : -ENOMEM;
    /* Trimming early would split a stage whose records are still to come, so it is a last resort.
     */
    const bool is_huge = json_object_size(kept) > (size_t)16 * MAX_CLUSTER_RECORDS;
    return result == 0 && is_huge ? cluster_records_trim(kept, type) : result;
}

static double weigh(const char *type, const json_t *record)
{
    if (is_tasks(type))
        return (double)jp_field_integer(record, "totalRunMillis") +
               (double)jp_field_integer(json_object_get(record, "running"), "runMillis");
    const bool has_ended = json_object_get(record, "completedMillis");
    const double end =
        (double)jp_field_integer(record, has_ended ? "completedMillis" : "epochMillis");
    return end - (double)jp_field_integer(record, "submittedMillis");
}

struct candidate {
    const char *key;
    double weight;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->weight != b->weight ? JP_COMPARE(b->weight, a->weight) : strcmp(a->key, b->key);
}

int cluster_records_trim(json_t *kept, const char *type)
{
    if (json_object_size(kept) <= MAX_CLUSTER_RECORDS)
        return 0;
    JP_AUTO_FREE struct candidate *candidates = calloc(json_object_size(kept), sizeof(*candidates));
    if (!candidates)
        return -ENOMEM;
    size_t count = 0;
    const char *key;
    json_t *record;
    json_object_foreach (kept, key, record) {
        if (strcmp(key, REST) != 0)
            candidates[count++] = (struct candidate){key, weigh(type, record)};
    }
    qsort(candidates, count, sizeof(*candidates), compare_candidates);
    AUTO_SPARK_TASKS struct spark_tasks sum;
    spark_tasks_init(&sum);
    int result = 0;
    for (size_t i = MAX_CLUSTER_RECORDS; result == 0 && i < count; i++) {
        result = spark_tasks_add(&sum, json_object_get(kept, candidates[i].key));
        json_object_del(kept, candidates[i].key);
    }
    return result == 0 ? omit(kept, &sum, count - MAX_CLUSTER_RECORDS) : result;
}
