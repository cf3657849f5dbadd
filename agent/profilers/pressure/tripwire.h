/*
 * Notices a burst of resident memory between two readings of the container.
 *
 * A burst can take hundreds of megabytes in a tenth of a second, and waking a thread that often
 * would cost several times as much as the rest of the window thread's work. But a thread that
 * faults pages in uses CPU, so it gets the signals of the CPU profile, and their handler looks.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

extern struct tripwire {
    _Atomic int statm;     /* /proc/self/statm, once open. */
    _Atomic int64_t pages; /* It trips at this many resident pages. 0 once it has, or if unset. */
    _Atomic int64_t spacing_ns; /* Between two looks. */
    _Atomic int64_t look_at_ns;
} tripwire;

/* These are signal-safe. */

/* Negative if unknown. */
int64_t tripwire_resident_pages(void);

/* If it trips, the window thread polls at once. */
void tripwire_look(void);
