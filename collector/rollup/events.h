/*
 * Pauses, deadlocks and OutOfMemoryErrors do not add up, so a rollup keeps some of their records:
 * the longest pauses, the latest record of each cycle of threads, and the latest of each distinct
 * error, with the count of them all. A pause that is left out hands on its `heapAfterBytes`, so
 * that the largest of those is never lost.
 */
#pragma once

#include "jvmpulse/formats/record.h"

#define PAUSE_TYPE "Pause"
#define DEADLOCK_TYPE "Deadlock"
#define OUT_OF_MEMORY_TYPE "OutOfMemory"

static inline bool is_event_type(const char *type)
{
    return strcmp(type, PAUSE_TYPE) == 0 || strcmp(type, DEADLOCK_TYPE) == 0 ||
           strcmp(type, OUT_OF_MEMORY_TYPE) == 0;
}

/* Whether the first is to be kept rather than the second. No two records tie. */
bool event_outranks(const char *type, const json_t *one, const json_t *other);
/* Appends a text that the records of one pause, cycle or error have in common. */
void event_put_key(const char *type, const json_t *event, struct jp_buffer *key);

/* The largest `heapAfterBytes` of a pause and of those that a rollup left out for it; or 0. */
int64_t pause_peak_heap(const json_t *pause);

/* `kept` is an object. Both take a reference to the event, and return 0 or -ENOMEM. */

/* Puts the event under this key, unless one that outranks it is there. Errors' counts add up. */
int events_keep(json_t *kept, const char *type, const struct jp_buffer *key, json_t *event);
/* Keeps as many as a rollup has. */
int events_roll_up(json_t *kept, const char *type, json_t *event);
