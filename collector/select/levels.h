/*
 * Each process's level over time, in a bounded number of points. A process's time is cut into equal
 * steps, and it keeps the earliest profile of each step, and its latest. So short windows count no
 * more than long ones, and the order in which records come does not matter.
 */
#pragma once

#include "select/stacks.h"

#define LEVEL_MAX_STEPS 32
#define LEVEL_MAX_POINTS (LEVEL_MAX_STEPS + 1)

/* One profile. */
struct level_point {
    int64_t millis;
    int64_t seq;
    uint64_t observations;   /* In the whole profile, selected or not. */
    uint64_t median_weight;  /* Of one of those. */
    struct jp_buffer stacks; /* Of struct stack_weight. A stack may occur more than once. */
};

struct level_series {
    struct level_point points[LEVEL_MAX_POINTS]; /* Oldest first. */
    uint32_t count;

    int64_t first_millis;
    struct held_profile latest; /* Most are soon replaced, so it is decoded only at the end. */
};

/* Starts as zeros, but for `merge`, whose tree gets the stacks. */
struct levels {
    struct stack_merge merge;
    struct jp_intern uuids;
    struct jp_buffer series; /* One for each of those. */
    size_t point_bytes;
    size_t charged_bytes;
};

/* The length of a process's steps. They start at its multiples. Many processes get fewer each. */
int64_t level_step(int64_t first_millis, int64_t last_millis, size_t processes);

/* A record_visitor over a struct levels. Returns 0 or a negative errno, as does the next one. */
int levels_add_record(void *context, const struct jp_record *record);
/* Call it after the last record. */
int levels_finish(struct levels *levels);
void levels_free(struct levels *levels);

static inline struct level_series *levels_series(const struct levels *levels, size_t process)
{
    return JP_ITEMS(levels->series, struct level_series) + process;
}

static inline size_t levels_count(const struct levels *levels)
{
    return JP_LENGTH(levels->series, struct level_series);
}
