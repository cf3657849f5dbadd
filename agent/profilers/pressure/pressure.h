/*
 * Watches the container's memory and the heap. While either is about to run out, windows are short,
 * so that a process that is killed has sent its last second. All of it is for the window thread.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* The longest that a window may last; 0 for any length. */
int64_t pressure_window_ms(void);

/* Adds `pressure` to a CpuAndMemory record, if there is any. It does not enter the JVM. */
void pressure_describe(json_t *record);
