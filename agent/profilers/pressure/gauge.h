/*
 * Judges from a series of readings how soon a memory may run out, and so how long windows may last.
 * It reads no clock and no file.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    GAUGE_SHORT_WINDOW_MS = 500,
    GAUGE_SHORTEST_WINDOW_MS = 100,
    GAUGE_HISTORY = 64,
};

struct gauge_reading {
    int64_t time_ms; /* Monotonic. */
    int64_t used;
    int64_t limit; /* 0 if there is none. */
};

/* Starts as zeros. */
struct gauge {
    struct gauge_reading latest;
    int64_t growth;    /* Bytes a second, over the last second or its last quarter; at least 0. */
    int64_t window_ms; /* The longest that a window may last; 0 for any length. */

    struct gauge_reading history[GAUGE_HISTORY];
    size_t readings;
    int64_t high_mark;
    int64_t high_until_ms;
    int64_t rush_until_ms;
};

void gauge_add(struct gauge *gauge, struct gauge_reading reading);
