#include "rollup/plan.h"

#include "jvmpulse/intern.h"

#include <errno.h>

int plan_start(struct plan *plan)
{
    return survey_take(plan->source, plan->selection->from_millis, plan->selection->to_millis,
                       &plan->survey, plan->error);
}

void plan_free(struct plan *plan)
{
    survey_free(&plan->survey);
    rollup_list_free(&plan->rollups);
    jp_buffer_free(&plan->gaps);
    jp_buffer_free(&plan->requests);
}

static void request(struct plan *plan, const struct slot *slot, bool only_sealed)
{
    const struct slot_request asked = {slot->level, slot->start_millis, slot->generation,
                                       only_sealed};
    jp_buffer_append(&plan->requests, &asked, sizeof(asked));
}

/*
 * A current slot within the range answers for all its time. Of any other, the sealed rollups count,
 * since nothing else has their records, and the rest comes from the slots or records inside it.
 */
/* NOLINTNEXTLINE(misc-no-recursion): it goes no deeper than there are levels. */
static void cover(struct plan *plan, int level, int64_t start, int max_level)
{
    const int64_t from = plan->selection->from_millis;
    const int64_t to = plan->selection->to_millis;
    const int64_t end = start + slot_span(level);
    const struct minute all = survey_sum(&plan->survey, start, end);
    if (end <= from || start >= to || all.changes == 0)
        return;
    const struct minute within =
        survey_sum(&plan->survey, JP_MAX(start, from), JP_MIN(end, to - to % ROLLUP_MINUTE_MILLIS));
    const bool is_within = within.changes == all.changes;
    const struct slot *slot = survey_slot(&plan->survey, level, start);
    const bool has_sealed = slot && slot->has_sealed;
    const bool is_allowed = !has_sealed || plan->selection->resolution != RESOLUTION_EXACT;
    if (has_sealed)
        plan->sealed_until_millis = JP_MAX(plan->sealed_until_millis, end);
    if (slot && slot->changes == all.changes && is_within && level <= max_level && is_allowed) {
        request(plan, slot, false);
        plan->covered_millis = end;
        return;
    }
    if (has_sealed && !is_within)
        plan->cut_span_millis = JP_MAX(plan->cut_span_millis, end - start);
    /* Like a record, it counts in the one range that it starts in. */
    if (has_sealed && is_allowed && all.start_millis >= from && all.start_millis < to)
        request(plan, slot, true);
    for (int64_t part = start; level > 0 && part < end; part += slot_span(level - 1))
        cover(plan, level - 1, part, max_level);
    if (level > 0)
        return;
    /* A gap takes in the empty time before it, so that it may join the last one. */
    const struct gap gap = {JP_MAX(plan->covered_millis, from), JP_MIN(end, to)};
    jp_buffer_append(&plan->gaps, &gap, sizeof(gap));
    plan->covered_millis = end;
}

static int compare_gaps(const void *left, const void *right)
{
    const struct gap *a = left;
    const struct gap *b = right;
    return JP_COMPARE(a->from_millis, b->from_millis);
}

static int fetch(struct plan *plan)
{
    JP_SORT(plan->gaps, struct gap, compare_gaps);
    struct gap *gaps = JP_ITEMS(plan->gaps, struct gap);
    size_t kept = 0;
    for (size_t i = 0; i < JP_LENGTH(plan->gaps, struct gap); i++) {
        if (kept > 0 && gaps[kept - 1].to_millis >= gaps[i].from_millis)
            gaps[kept - 1].to_millis = JP_MAX(gaps[kept - 1].to_millis, gaps[i].to_millis);
        else
            gaps[kept++] = gaps[i];
    }
    plan->gaps.size = kept * sizeof(*gaps);
    rollup_list_free(&plan->rollups);
    const int result = rollup_list_fetch(&plan->rollups, plan->source, &plan->requests,
                                         plan->selection, (int)plan->scope, plan->error);
    plan->requests.size = 0;
    return plan->gaps.failed ? -ENOMEM : result;
}

static void cover_days(struct plan *plan, int max_level)
{
    plan->gaps.size = 0;
    plan->covered_millis = INT64_MIN;
    struct slot day;
    for (size_t at = 0; survey_next(&plan->survey, LONGEST_LEVEL, &at, &day);)
        cover(plan, LONGEST_LEVEL, day.start_millis, max_level);
}

int plan_prefer_raw(struct plan *plan, struct gap listed)
{
    struct jp_buffer gaps = plan->gaps;
    plan->gaps = (struct jp_buffer){0};
    cover_days(plan, RAW_LEVEL);
    jp_buffer_free(&plan->gaps);
    plan->gaps = gaps;
    listed.from_millis = JP_MAX(listed.from_millis, plan->selection->from_millis);
    listed.to_millis = JP_MIN(listed.to_millis, plan->selection->to_millis);
    jp_buffer_append(&plan->gaps, &listed, sizeof(listed));
    return fetch(plan);
}

int plan_cover(struct plan *plan, int max_level)
{
    cover_days(plan, max_level);
    /* Without sealed slots, raw records are read in one scan, whatever the survey has missed. */
    if (plan->survey.is_incomplete || (max_level == RAW_LEVEL && plan->sealed_until_millis == 0)) {
        const struct gap all = {plan->selection->from_millis, plan->selection->to_millis};
        plan->gaps.size = 0;
        jp_buffer_append(&plan->gaps, &all, sizeof(all));
    }
    return fetch(plan);
}

int plan_refine(struct plan *plan, const bool *which, struct rollup_list *settled)
{
    JP_AUTO_INTERN struct jp_intern slots = {0};
    const size_t count = rollup_list_count(&plan->rollups);
    for (size_t i = 0; i < count; i++) {
        const struct rollup *rollup = rollup_list_at(&plan->rollups, i);
        const int64_t key[] = {rollup->level, rollup->start_millis};
        const uint32_t known = slots.count;
        plan->covered_millis = rollup->start_millis;
        if (which[i] && jp_intern(&slots, key, sizeof(key)) == known)
            cover(plan, rollup->level, rollup->start_millis, rollup->level - 1);
    }
    int result = slots.failed ? -ENOMEM : 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        const struct rollup *rollup = rollup_list_at(&plan->rollups, i);
        const int64_t key[] = {rollup->level, rollup->start_millis};
        uint32_t number;
        if (rollup->records > 0 && !jp_intern_find(&slots, key, sizeof(key), &number))
            result = rollup_list_add(settled, rollup);
    }
    return result == 0 ? fetch(plan) : result;
}
