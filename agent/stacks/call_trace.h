/* AsyncGetCallTrace, which HotSpot exports without a header. */
#pragma once

#include "stacks/frame.h"

#include <jni.h>

/* What `count` holds when there are no frames. */
enum call_trace_failure {
    CALL_TRACE_NO_JAVA_FRAMES = 0,
    CALL_TRACE_GC_ACTIVE = -2,
    CALL_TRACE_UNKNOWN_NOT_JAVA = -3,
    CALL_TRACE_UNWALKABLE_NOT_JAVA = -4,
    CALL_TRACE_UNKNOWN_JAVA = -5,
    CALL_TRACE_UNWALKABLE_JAVA = -6,
    CALL_TRACE_THREAD_EXIT = -8,
    CALL_TRACE_DEOPTIMIZING = -9,
};

struct call_trace {
    JNIEnv *jni;
    jint count;
    struct frame *frames;
};

typedef void call_trace_function(struct call_trace *trace, jint depth, void *context);

/* NULL until the walker has started, and where the JVM lacks it. */
extern call_trace_function *_Atomic async_get_call_trace;
