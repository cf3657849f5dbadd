/*
 * The counters that jstat shows, read in the JVM's own memory. They stay where they are for as long
 * as the process lives. There are none with -XX:-UsePerfData.
 */
#pragma once

#include <stdint.h>

/* Each scans all the counters, and returns NULL if there is no such one. */
const volatile int64_t *perf_counter_long(const char *name);
/* The JVM may be rewriting the text, so bound a copy of it. */
const char *perf_counter_text(const char *name);
