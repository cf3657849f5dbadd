/* The timeline query: a profile's total over time. */
#pragma once

#include "query/query.h"

#define TIMELINE_MAX_POINTS 300

/* A point holds what a profile query over its step would add up. */
struct timeline {
    const char *unit;
    int64_t first_millis;
    int64_t step_millis;
    size_t count;
    uint64_t values[TIMELINE_MAX_POINTS];
};

/* Fills a struct timeline. */
int timeline_run(struct query *query, struct source *source, void *result, struct jp_error *error);

static inline int64_t timeline_point_millis(const struct timeline *timeline, size_t point)
{
    return timeline->first_millis + (int64_t)point * timeline->step_millis;
}

bool timeline_has_weight(const struct timeline *timeline);
