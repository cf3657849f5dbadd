#include "sampling/pool_tasks.h"

#include "hotspot/methods.h"

#define POOL_CLASS "java/util/concurrent/ThreadPoolExecutor"
/* The pool's methods lie this near to the root, even of a stack that is cut to ten frames. */
#define OUTER_FRAMES 8

_Atomic uintptr_t pool_idle_methods[2];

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
