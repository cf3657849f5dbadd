#include "hotspot/agct.h"

#include "hotspot/methods.h"

#include <string.h>

/* What `count` holds when there are no frames. Other values mean that the walk has failed. */
enum {
    CALL_TRACE_NO_JAVA_FRAMES = 0,
    CALL_TRACE_GC_ACTIVE = -2,
    CALL_TRACE_THREAD_EXIT = -8,
    CALL_TRACE_DEOPTIMIZING = -9,
};

call_trace_function *_Atomic async_get_call_trace;

static const char *marker_of(jint count)
{
    switch (count) {
    case CALL_TRACE_NO_JAVA_FRAMES:
    case CALL_TRACE_THREAD_EXIT:
        return "[unknown_native]";
    case CALL_TRACE_GC_ACTIVE:
        return "[gc_active]";
    case CALL_TRACE_DEOPTIMIZING:
        return "[deoptimizing]";
    default:
        return count > 0 ? NULL : "[unknown_java]";
    }
}

const char *agct_walk(JNIEnv *jni, struct registers top, struct stack *stack, uint32_t capacity)
{
    call_trace_function *call_trace = async_get_call_trace;
    if (!call_trace)
        return "[unknown_java]";
    if (stack->depth == capacity)
        return NULL;
    /* The JVM takes `pc` for the next instruction, so a return address must point into the call. */
    if (top.pc && !top.interrupted)
        top.pc--;
    ucontext_t context;
    memset(&context, 0, sizeof(context));
    registers_store(top, &context);
    struct call_trace trace = {.jni = jni, .frames = stack->frames + stack->depth};
    call_trace(&trace, (jint)(capacity - stack->depth), &context);
    for (jint i = 0; i < trace.count; i++)
        stack->frames[stack->depth++] = method_frame_of_id(trace.frames[i].id, trace.frames[i].bci);
    return marker_of(trace.count);
}
