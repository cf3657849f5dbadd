#include "jvm/task_names.h"

#include <stddef.h>

#define MAX_DIGITS 10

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
    for (; at && digits <= MAX_DIGITS && at[digits] >= '0' && at[digits] <= '9'; digits++)
        value = value * 10 + (uint64_t)(at[digits] - '0');
    *number = (uint32_t)value;
    return digits > 0 && value <= INT32_MAX ? at + digits : NULL;
}

/* `... for task <index>.<attempt> in stage <stage>.<attempt> (TID <n>)` */
bool spark_task_parse(const char *name, struct spark_task *task)
{
    uint32_t attempt;
    const char *at = after_number(after_text(name, SPARK_POOL_NAME " for task "), &task->index);
    at = after_number(after_text(at, "."), &attempt);
    at = after_number(after_text(at, " in stage "), &task->stage);
    return after_text(at, ".") != NULL;
}
