/* A bounded cache of the names and line numbers of Java methods. For one thread at a time. */
#pragma once

#include <jni.h>
#include <stdint.h>

/* Sets the cache's size, and empties it. */
void method_names_reset(int64_t max_bytes);

/*
 * Returns `package.Class.method`, valid until the next call, or a bracketed marker. Sets `line` to
 * the source line of `bci`, or to 0.
 */
const char *method_name(JNIEnv *jni, jmethodID method, int32_t bci, uint32_t *line);
