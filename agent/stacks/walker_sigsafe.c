#include "stacks/walker.h"

#include "stacks/call_trace.h"

call_trace_function *_Atomic async_get_call_trace;

static const char *failure_marker(jint failure)
{
    switch (failure) {
    case CALL_TRACE_NO_JAVA_FRAMES:
    case CALL_TRACE_THREAD_EXIT:
        return "[no_java_frames]";
    case CALL_TRACE_GC_ACTIVE:
        return "[gc_active]";
    case CALL_TRACE_DEOPTIMIZING:
        return "[deoptimizing]";
    default:
        return "[unknown_java]";
    }
}

void walker_walk(const struct thread *thread, const ucontext_t *context, struct stack *stack,
                 uint32_t capacity)
{
    call_trace_function *walk = async_get_call_trace;
    struct call_trace trace = {.jni = thread->jni, .frames = stack->frames + stack->depth};
    if (walk && trace.jni)
        walk(&trace, (jint)(capacity - stack->depth), (void *)context);
    if (trace.count <= 0)
        stack->frames[stack->depth++] = frame_marker(failure_marker(trace.count));
    for (jint i = 0; i < trace.count; i++)
        stack->frames[stack->depth++].type = FRAME_JAVA;
}
