#include "rollup/survey.h"

#include <errno.h>

#define MAX_MILLIS (INT64_MAX / 2)

static int compare_minutes(const void *left, const void *right)
{
    const struct minute *a = left;
    const struct minute *b = right;
    return JP_COMPARE(a->start_millis, b->start_millis);
}

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left;
    const struct slot *b = right;
    return a->level != b->level ? a->level - b->level
                                : JP_COMPARE(a->start_millis, b->start_millis);
}

int survey_take(struct source *source, int64_t from_millis, int64_t to_millis, struct survey *out,
                struct jp_error *error)
{
    const int64_t span = slot_span(ROLLUP_LEVELS - 1);
    const int64_t from = JP_MAX(from_millis, 0) / span * span;
    const int64_t to = (JP_MIN(to_millis, MAX_MILLIS) + span - 1) / span * span;
    survey_free(out);
    const int result = source->rollups->survey(source, from, to, out, error);
    if (result != 0)
        return result;
    if (out->minutes.failed || out->slots.failed)
        return jp_fail(error, -ENOMEM, "out of memory");
    JP_SORT(out->minutes, struct minute, compare_minutes);
    JP_SORT(out->slots, struct slot, compare_slots);
    return 0;
}

void survey_free(struct survey *survey)
{
    jp_buffer_free(&survey->minutes);
    jp_buffer_free(&survey->slots);
    *survey = (struct survey){0};
}

const struct slot *survey_slot(const struct survey *survey, int level, int64_t start_millis)
{
    const struct slot key = {.level = level, .start_millis = start_millis};
    const size_t count = JP_LENGTH(survey->slots, struct slot);
    const struct slot *slot =
        count > 0 ? bsearch(&key, survey->slots.data, count, sizeof(key), compare_slots) : NULL;
    return slot && slot->oldest_millis >= survey->oldest_millis ? slot : NULL;
}

/* Adds up the minutes from `*at` on that start before `to_millis`, and moves past them. */
static struct minute take_minutes(const struct survey *survey, size_t *at, int64_t to_millis)
{
    const struct minute *minutes = JP_ITEMS(survey->minutes, struct minute);
    struct minute sum = {.start_millis = INT64_MAX, .oldest_millis = INT64_MAX};
    for (; *at < JP_LENGTH(survey->minutes, struct minute); ++*at) {
        const struct minute *minute = &minutes[*at];
        if (minute->start_millis >= to_millis)
            break;
        sum.start_millis = JP_MIN(sum.start_millis, minute->start_millis);
        sum.oldest_millis = JP_MIN(sum.oldest_millis, minute->oldest_millis);
        sum.changes += minute->changes;
    }
    return sum;
}

struct minute survey_sum(const struct survey *survey, int64_t from_millis, int64_t to_millis)
{
    size_t low = 0;
    for (size_t high = JP_LENGTH(survey->minutes, struct minute); low < high;) {
        const size_t middle = (low + high) / 2;
        if (JP_ITEMS(survey->minutes, struct minute)[middle].start_millis < from_millis)
            low = middle + 1;
        else
            high = middle;
    }
    return take_minutes(survey, &low, to_millis);
}

bool survey_next(const struct survey *survey, int level, size_t *at, struct slot *out)
{
    if (*at == JP_LENGTH(survey->minutes, struct minute))
        return false;
    const int64_t span = slot_span(level);
    const int64_t start = JP_ITEMS(survey->minutes, struct minute)[*at].start_millis / span * span;
    const struct minute sum = take_minutes(survey, at, start + span);
    *out = (struct slot){.level = level,
                         .start_millis = start,
                         .changes = sum.changes,
                         .oldest_millis = sum.oldest_millis};
    return true;
}

bool survey_is_behind(const struct survey *survey, const struct slot *slot, int64_t now_millis)
{
    if (slot->start_millis + slot_span(slot->level) > now_millis ||
        slot->oldest_millis < survey->oldest_millis)
        return false;
    const struct slot *built = survey_slot(survey, slot->level, slot->start_millis);
    return !built || built->changes != slot->changes;
}

int64_t survey_backlog(const struct survey *survey, int64_t now_millis)
{
    int64_t count = survey->is_incomplete;
    for (int level = 0; level < ROLLUP_LEVELS; level++) {
        struct slot slot;
        for (size_t at = 0; survey_next(survey, level, &at, &slot);)
            count += survey_is_behind(survey, &slot, now_millis);
    }
    return count;
}
