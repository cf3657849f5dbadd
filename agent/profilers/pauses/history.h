/* The pauses of the last minutes. Only for the window thread. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define PAUSE_CAUSE_SIZE 80

/* One stop of the world. */
struct pause {
    int64_t start_ns;        /* Monotonic: when the JVM began to stop its threads. */
    int64_t duration_ns;     /* Includes the time to safepoint. */
    int64_t leeway_ns;       /* By how much it may have begun later. Nearly always 0. */
    int64_t to_safepoint_ns; /* Negative if unknown, as is the next. */
    int64_t heap_after_bytes;
    char cause[PAUSE_CAUSE_SIZE];
};

/* The history has a fixed size. When it is full, a pause gives way that is old or short. */
void pause_history_add(const struct pause *pause);

/*
 * Copies the `capacity` longest pauses that overlap a span of monotonic time, in order of their
 * start, and returns their number. The history is brought up to date when pauses_profiler drains.
 */
size_t pauses_overlapping(int64_t from_ns, int64_t to_ns, size_t capacity, struct pause *out);

/* Adds a pause to the `*count` in `list`, which is in order of start and keeps the longest. */
void pauses_keep_longest(const struct pause *pause, size_t capacity, size_t *count,
                         struct pause *list);
