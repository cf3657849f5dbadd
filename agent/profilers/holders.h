/* The holder profile. It is part of the lock profiler, which calls these. */
#pragma once

#include "sampling/profiler.h"

/* `obstacle` is from lock_owners_start(). */
void holders_start(JNIEnv *jni, const struct options *options, const char *obstacle);
void holders_stop(void);
/* Before the table is drained: records all the time waited so far. */
void holders_settle(JNIEnv *jni);
