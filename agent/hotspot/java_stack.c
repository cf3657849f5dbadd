#include "hotspot/java_stack.h"

#include "arch/memory.h"
#include "hotspot/methods.h"
#include "hotspot/stack_chunks.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/util.h"
#include "support/cost.h"

#include <stdatomic.h>
#include <string.h>

static _Atomic int64_t held_bytes;

static void account(int64_t frames)
{
    const int64_t bytes = frames * (int64_t)sizeof(struct frame);
    atomic_fetch_add_explicit(&held_bytes, bytes, memory_order_relaxed);
    cost_add_memory(bytes);
}

struct stack java_stack_copy(struct stack stack)
{
    struct frame *frames = stack.depth ? malloc(stack.depth * sizeof(*frames)) : NULL;
    if (!frames)
        return (struct stack){0};
    account(stack.depth);
    return (struct stack){memcpy(frames, stack.frames, stack.depth * sizeof(*frames)), stack.depth};
}

/* May be done in place, as both forms of a frame have the same size. */
static struct stack convert(const jvmtiFrameInfo *given, jint count, struct frame *frames)
{
    _Static_assert(sizeof(*given) == sizeof(*frames), "a frame takes the place of JVMTI's");
    if (count <= 0)
        frames[0] = frame_marker(count < 0 ? "[unknown_java]" : "[no_java_frames]");
    for (jint i = 0; i < count; i++) {
        jvmtiFrameInfo frame;
        memcpy(&frame, &given[i], sizeof(frame));
        frames[i] = method_frame_of_id((uintptr_t)frame.method, (int32_t)frame.location);
    }
    return (struct stack){frames, count > 0 ? (uint32_t)count : 1};
}

struct stack java_stack_from(const jvmtiFrameInfo *given, jint count, uint32_t limit)
{
    JP_AUTO_FREE struct frame *frames = malloc((size_t)JP_MAX(count, 1) * sizeof(*frames));
    if (!frames)
        return (struct stack){0};
    memory_guard_check(false);
    struct stack stack = convert(given, count, frames);
    stack_truncate(&stack, limit);
    return java_stack_copy(stack);
}

static struct stack ask_jvmti(jthread thread, struct frame *frames, uint32_t capacity)
{
    jvmtiEnv *env = jvm_env();
    jvmtiFrameInfo *given = (jvmtiFrameInfo *)frames;
    jint count = 0;
    if ((*env)->GetStackTrace(env, thread ? thread : jvm_calling_thread(), 0, (jint)capacity, given,
                              &count))
        count = -1;
    memory_guard_check(false);
    return convert(given, count, frames);
}

/* JVMTI makes a jmethodID for each method that it gives, so it is only for what the walk misses. */
static struct stack read_own(struct frame *frames, uint32_t capacity)
{
    JNIEnv *jni = jvm_own_jni();
    if (walker.uses_tables && jni) {
        struct stack stack = {frames, 0};
        memory_guard_check(false);
        if (walker_walk_anchor(jni, true, &stack, capacity))
            return stack;
        stack_chunks_prepare();
    }
    return ask_jvmti(NULL, frames, capacity);
}

static struct stack read_without(jthread thread, uint32_t skipped, uint32_t limit)
{
    const uint32_t capacity = skipped + limit + 1;
    JP_AUTO_FREE struct frame *frames = malloc(capacity * sizeof(*frames));
    if (!frames)
        return (struct stack){0};
    struct stack stack = thread ? ask_jvmti(thread, frames, capacity) : read_own(frames, capacity);
    if (stack.depth > skipped)
        stack = (struct stack){frames + skipped, stack.depth - skipped};
    stack_truncate(&stack, limit);
    return java_stack_copy(stack);
}

struct stack java_stack_read(jthread thread, uint32_t limit)
{
    return read_without(thread, 0, limit);
}

struct stack java_stack_read_beyond(uint32_t skipped, uint32_t limit)
{
    return read_without(NULL, skipped, limit);
}

bool java_stack_is_cheap(void)
{
    return walker.uses_tables && memory_is_guarded();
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
