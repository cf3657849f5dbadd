#include "integrations/spark/executor/labels.h"

#include "integrations/integrations.h"
#include "jvmpulse/ascii.h"
#include "jvmpulse/util.h"

#include <inttypes.h>
#include <stdio.h>

/* The `thread` label of all the threads of an executor's pool, busy or idle. */
#define POOL_NAME "Executor task launch worker"
#define MAX_DIGITS 10
#define NUMBER_SIZE 24

static struct label_losses task_losses = {.name = "taskLabels"};

/* Spark leaves a finished task's name on its thread. */
static const struct label_key stage_label = {.name = "stage", .ends_with_pool_task = true};
static const struct label_key task_label = {
    .name = "task", .ends_with_pool_task = true, .gives_way = &task_losses};
static const struct label_key query_label = {.name = "query", .ends_with_pool_task = true};

static _Thread_local struct spark_task announced = {.query = SPARK_NO_QUERY};

/* Each of these two returns what follows, or NULL if `at` is NULL or starts otherwise. */
static const char *after_text(const char *at, const char *text)
{
    while (at && *text)
        at = *at == *text++ ? at + 1 : NULL;
    return at;
}

static const char *after_number(const char *at, uint32_t *number)
{
    uint64_t value = 0;
    size_t digits = 0;
    for (; at && digits <= MAX_DIGITS && jp_is_digit(at[digits]); digits++)
        value = value * 10 + (uint64_t)(at[digits] - '0');
    *number = (uint32_t)value;
    return digits > 0 && value <= INT32_MAX ? at + digits : NULL;
}

static void add_number(struct label_set *labels, const struct label_key *key, int64_t number)
{
    char value[NUMBER_SIZE];
    snprintf(value, sizeof value, "%" PRId64, number);
    label_set_add(labels, key, value);
}

/* A busy thread is `<POOL_NAME> for task <index>.<attempt> in stage <stage>.<attempt> (TID <n>)`.
 */
static bool label_name(const char *name, struct label_set *labels)
{
    if (!after_text(name, POOL_NAME) && !after_text(name, "Executor task idle worker"))
        return false;
    label_set_add(labels, &thread_label, POOL_NAME);

    uint32_t index;
    uint32_t attempt;
    uint32_t stage;
    const char *at = after_number(after_text(name, POOL_NAME " for task "), &index);
    at = after_number(after_text(at, "."), &attempt);
    at = after_number(after_text(at, " in stage "), &stage);
    if (after_text(at, ".")) {
        add_number(labels, &stage_label, stage);
        add_number(labels, &task_label, index);
        if (announced.query != SPARK_NO_QUERY && announced.stage == (int32_t)stage)
            add_number(labels, &query_label, announced.query);
    }
    return true;
}

const struct integration spark_task_integration = {.threads = {.label_name = label_name}};

void spark_labels_announce(const struct spark_task *task)
{
    announced = *task;
}

/* Gives the thread the name that it has, so that its labels are derived again. */
void spark_labels_catch_up(int64_t java_id, const struct spark_task *task)
{
    spark_labels_announce(task);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        if (!thread->jni || thread->java_id != java_id)
            continue;
        const uint32_t version = thread->name_version;
        char name[THREAD_NAME_SIZE];
        thread_name(thread, name);
        threads_rename_if_unchanged(thread, version, name);
    }
}

void spark_labels_lend(struct thread *thread, const struct spark_task *task)
{
    struct label labels[] = {{&stage_label, NULL}, {&task_label, NULL}, {&query_label, NULL}};
    char values[JP_COUNT(labels)][NUMBER_SIZE];
    for (size_t i = 0; task && i < JP_COUNT(labels); i++) {
        const int64_t numbers[] = {task->stage, task->index, task->query};
        snprintf(values[i], NUMBER_SIZE, "%" PRId64, numbers[i]);
        labels[i].value = numbers[i] < 0 ? NULL : values[i];
    }
    thread_set_labels(thread, labels, JP_COUNT(labels));
}

void spark_labels_of_caller(struct label_set *labels)
{
    struct label_set own;
    thread_labels(thread_of_event(), &own);
    labels->size = 0;
    label_set_add(labels, &thread_label, POOL_NAME);
    struct label label;
    for (size_t offset = 0; label_set_next(&own, &offset, &label);)
        if (label.key->ends_with_pool_task)
            label_set_add(labels, label.key, label.value);
    if (label_set_count(labels) == 1)
        *labels = own;
}
