/* The window thread: it drains the profilers at each window's end and ships their records. */
#pragma once

#include "options.h"

#include <jni.h>

/* Starts the profilers and the thread. `options` must live as long as the process. */
void windows_start(JNIEnv *jni, const struct options *options);

/* Stops the profilers and delivers the last window. Returns within the timeout, come what may. */
void windows_finish(int64_t timeout_ns);
