#include "stacks/java_stack.h"

#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/cost.h"

#include <stdatomic.h>

static _Atomic int64_t held_bytes;

static void account(int64_t frames)
{
    const int64_t bytes = frames * (int64_t)sizeof(struct frame);
    atomic_fetch_add_explicit(&held_bytes, bytes, memory_order_relaxed);
    cost_add_memory(bytes);
}

struct stack java_stack_from(const jvmtiFrameInfo *frames, jint count, uint32_t limit)
{
    struct stack stack = {.depth = count > 0 ? (uint32_t)count : 1};
    stack.frames = malloc(stack.depth * sizeof(*stack.frames));
    if (!stack.frames)
        return (struct stack){0};

    stack.frames[0] = frame_marker(count < 0 ? "[unknown_java]" : "[no_java_frames]");
    for (jint i = 0; i < count; i++)
        stack.frames[i] =
            (struct frame){(int32_t)frames[i].location, FRAME_JAVA, (uintptr_t)frames[i].method};
    stack_truncate(&stack, limit);
    account(stack.depth);
    return stack;
}

struct stack java_stack_read(jthread thread, uint32_t limit)
{
    JP_AUTO_FREE jvmtiFrameInfo *frames = malloc((limit + 1) * sizeof(*frames));
    jvmtiEnv *env = jvm_env();
    jint count = 0;
    if (!thread)
        thread = jvm_calling_thread();
    if (!frames || (*env)->GetStackTrace(env, thread, 0, (jint)limit + 1, frames, &count))
        count = -1;
    return java_stack_from(frames, count, limit);
}

void java_stack_free(struct stack *stack)
{
    account(-(int64_t)stack->depth);
    free(stack->frames);
    *stack = (struct stack){0};
}

bool java_stacks_exceed(int64_t bytes)
{
    return atomic_load_explicit(&held_bytes, memory_order_relaxed) > bytes;
}
