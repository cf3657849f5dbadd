/* Looking things up in a store's survey of its minutes and slots. */
#pragma once

#include "select/source.h"

#define AUTO_SURVEY __attribute__((cleanup(survey_free)))

/* Replaces `out` with a survey of every slot that overlaps [from, to), sorted for those below. */
int survey_take(struct source *source, int64_t from_millis, int64_t to_millis, struct survey *out,
                struct jp_error *error);
void survey_free(struct survey *survey);

static inline int64_t slot_span(int level)
{
    return rollup_levels[level].span_millis;
}

/* NULL if the slot has not been built, or retention hides it. */
const struct slot *survey_slot(const struct survey *survey, int level, int64_t start_millis);

/* Adds up the minutes that start in [from, to). Its start is that of the first of them. */
struct minute survey_sum(const struct survey *survey, int64_t from_millis, int64_t to_millis);

/*
 * Steps through the slots of a level that have records, oldest first, and gives each as it would be
 * built now. `*at` starts as 0. Returns false after the last.
 */
bool survey_next(const struct survey *survey, int level, size_t *at, struct slot *out);

/* Whether a slot from survey_next() has ended, is within retention, and is not current. */
bool survey_is_behind(const struct survey *survey, const struct slot *slot, int64_t now_millis);
/* How many slots are. */
int64_t survey_backlog(const struct survey *survey, int64_t now_millis);
