#include "jvm/task_names.h"

#include "hotspot/methods.h"

#include <stddef.h>

#define MAX_DIGITS 10
#define POOL_CLASS "java/util/concurrent/ThreadPoolExecutor"
/* The pool's methods lie this near to the root, even of a stack that is cut to ten frames. */
#define OUTER_FRAMES 8

_Atomic uintptr_t pool_idle_methods[2];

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

static bool is_idle_method(struct frame frame)
{
    if (frame.type == FRAME_METHOD_ID)
        return frame.id && (frame.id == pool_idle_methods[0] || frame.id == pool_idle_methods[1]);
    return frame.type == FRAME_JAVA && (method_is(frame.id, POOL_CLASS, "getTask") ||
                                        method_is(frame.id, POOL_CLASS, "processWorkerExit"));
}

bool stack_is_between_tasks(struct stack stack)
{
    for (uint32_t i = 1; i <= OUTER_FRAMES && i <= stack.depth; i++)
        if (is_idle_method(stack.frames[stack.depth - i]))
            return true;
    return false;
}
