/*
 * The Java frames under a call into the JVM's runtime, as for an allocation or an exception.
 * AsyncGetCallTrace refuses these until the JVM has written the return address into the thread's
 * anchor. Every frame then stands at a call, so they can simply be read.
 */
#pragma once

#include "stacks/frame.h"
#include "stacks/registers.h"

#include <jni.h>

struct runtime_layout {
    _Atomic bool ready;
    uintptr_t anchor_from_jni;
    uintptr_t entry_return; /* Where Java code returns to when the JVM has called it. */
    int anchor_sp, anchor_fp, anchor_pc, wrapper_anchor;
    int bytecodes; /* From the start of a ConstMethod. */
    int release;
};

extern struct runtime_layout runtime_layout;

/* After code_cache_init(). False if this JVM's tables lack something. */
bool runtime_calls_init(JNIEnv *jni);

/* Signal-safe. Appends the frames and returns true, or leaves the stack as it was. */
bool runtime_call_walk(JNIEnv *jni, struct stack_bounds bounds, struct stack *stack,
                       uint32_t capacity);
