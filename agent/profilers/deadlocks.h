/* Finds threads that wait for each other for ever. It is part of the lock profiler. */
#pragma once

#include "support/record_sink.h"

#include <jni.h>

/* On the window thread, if lock_owners_start() allows. Returns the threads in all its cycles. */
int deadlocks_report(JNIEnv *jni, const struct window *window, struct record_sink *sink);
