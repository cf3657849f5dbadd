/* AsyncGetCallTrace, the walker for a JVM whose tables do not check out. */
#pragma once

#include "arch/arch.h"
#include "stacks/frame.h"

#include <jni.h>

/* HotSpot exports the function without a header. */
struct call_trace {
    JNIEnv *jni;
    jint count; /* Negative if it has failed. */
    struct frame *frames;
};

typedef void call_trace_function(struct call_trace *trace, jint depth, void *context);

/* NULL unless it has started. */
extern call_trace_function *_Atomic async_get_call_trace;

/* Has the JVM make a jmethodID for every method, from now on. False if it lacks the function. */
bool agct_start(JNIEnv *jni);
void agct_stop(void);

/*
 * Signal-safe. Appends the calling thread's Java frames, from its anchor or else from `top`, which
 * is in generated code or all zeroes. Returns NULL, or the marker that stands for what is missing.
 */
const char *agct_walk(JNIEnv *jni, struct registers top, struct stack *stack, uint32_t capacity);
