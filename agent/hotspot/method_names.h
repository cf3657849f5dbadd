/* A bounded cache of the names and line numbers of Java methods. For one thread at a time. */
#pragma once

#include "stacks/frame.h"

#include <jni.h>

/* Sets the cache's size, and drops what new settings may make untrue. */
void method_names_reset(int64_t max_bytes);

/* Copies the names of `methods_seen`, which then outlast their classes. */
void method_names_copy_seen(void);

/*
 * For a FRAME_JAVA or FRAME_METHOD_ID frame, after memory_guard_check(). Returns
 * `package.Class.method` with its class's note if it has one, valid until the next call; or a
 * bracketed marker. Sets `line` to the source line, or to 0. Without `jni` it does not enter the
 * JVM.
 */
const char *method_name(JNIEnv *jni, struct frame frame, uint32_t *line);
