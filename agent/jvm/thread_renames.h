/*
 * From JDK 19 on, Thread.setName calls its native method only when a thread renames itself. A name
 * that another thread gives is found by polling Thread.name.
 */
#pragma once

#include <jni.h>
#include <stdint.h>

/* Checks some of the threads, and returns the milliseconds until the next call. For one caller. */
int64_t thread_renames_poll(JNIEnv *jni);
