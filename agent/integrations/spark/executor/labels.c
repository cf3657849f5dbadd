/* Spark: the stage and task in a thread's name. */
#include "integrations/integrations.h"
#include "jvmpulse/ascii.h"

#include <stdio.h>

/* The `thread` label of all the threads of an executor's pool, busy or idle. */
#define POOL_NAME "Executor task launch worker"
#define MAX_DIGITS 10

static struct label_losses task_losses = {.name = "taskLabels"};

/* Spark leaves a finished task's name on its thread. */
static const struct label_key stage_label = {.name = "stage", .ends_with_pool_task = true};
static const struct label_key task_label = {
    .name = "task", .ends_with_pool_task = true, .gives_way = &task_losses};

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

static void add_number(struct label_set *labels, const struct label_key *key, uint32_t number)
{
    char value[MAX_DIGITS + 1];
    snprintf(value, sizeof value, "%u", number);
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
    }
    return true;
}

const struct integration spark_task_integration = {.threads = {.label_name = label_name}};
