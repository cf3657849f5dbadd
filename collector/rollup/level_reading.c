/*
 * A level's rollup is its slot's latest profile. No one length of slot suits every process, since
 * one that leaks may have lived for an hour of the two weeks. So the longest slots tell when each
 * has profiles, and a slot is looked into only while it is longer than some process's step.
 */
#include "rollup/level_reading.h"

#include "rollup/stack_reading.h"
#include "rollup/sweep.h"
#include "select/levels.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>

/* With more rollups than this, the next shorter slots are not listed. */
#define MAX_REFINED_ROLLUPS 100000
#define PROCESSES_PER_SCAN 64

struct course {
    uint32_t process;
    int64_t first_millis;
    int64_t last_millis;
    int64_t step;
    /* Places in `found`, plus one: the earliest rollup of each step, and then the latest of all. */
    size_t chosen[LEVEL_MAX_POINTS];
};

struct level_sweep {
    struct sweep sweep;
    struct jp_intern uuids;
    struct jp_buffer courses; /* One for each of those. */
    struct rollup_list found;
    bool has_sealed;
};

/* NULL when memory runs out. Valid until the next call. */
static struct course *course_of(struct level_sweep *levels, const struct rollup *rollup)
{
    const char *uuid = filter_value("process", rollup->fields, NULL);
    const uint32_t number = jp_intern(&levels->uuids, uuid, strlen(uuid));
    if (number == JP_LENGTH(levels->courses, struct course)) {
        const struct course fresh = {number, rollup->first_millis, rollup->last_millis, .step = 1};
        jp_buffer_append(&levels->courses, &fresh, sizeof(fresh));
    }
    return levels->uuids.failed || levels->courses.failed
               ? NULL
               : JP_ITEMS(levels->courses, struct course) + number;
}

static int find_courses(struct level_sweep *levels)
{
    const struct plan *plan = &levels->sweep.plan;
    for (size_t i = 0; i < rollup_list_count(&plan->rollups); i++) {
        const struct rollup *rollup = rollup_list_at(&plan->rollups, i);
        struct course *course = course_of(levels, rollup);
        if (!course)
            return -ENOMEM;
        course->first_millis = JP_MIN(course->first_millis, rollup->first_millis);
        course->last_millis = JP_MAX(course->last_millis, rollup->last_millis);
    }
    for (uint32_t i = 0; i < levels->uuids.count; i++) {
        struct course *course = JP_ITEMS(levels->courses, struct course) + i;
        course->step = level_step(course->first_millis, course->last_millis, levels->uuids.count);
    }
    for (size_t i = 0; i < JP_LENGTH(plan->survey.slots, struct slot); i++)
        levels->has_sealed |= JP_ITEMS(plan->survey.slots, struct slot)[i].has_sealed;
    return query_limits_hold(plan->selection->limits, levels->courses.size);
}

static bool needs_raw(const struct course *course)
{
    return course->step < slot_span(0);
}

/* Puts the rollup in a place, unless the one that is there is later, or else earlier. */
static int choose(struct level_sweep *levels, size_t *place, const struct rollup *rollup,
                  bool wants_later)
{
    if (*place == 0) {
        *place = rollup_list_count(&levels->found) + 1;
        return rollup_list_add(&levels->found, rollup);
    }
    const int64_t held = rollup_list_at(&levels->found, *place - 1)->last_millis;
    if (wants_later ? rollup->last_millis <= held : rollup->last_millis >= held)
        return 0;
    return rollup_list_replace(&levels->found, *place - 1, rollup);
}

static int consider(struct level_sweep *levels, const struct rollup *rollup, bool *is_too_long)
{
    struct course *course = course_of(levels, rollup);
    if (!course)
        return -ENOMEM;
    /* Where raw records will be read, shorter slots can add only those that are sealed. */
    const bool gives_way = needs_raw(course) && !rollup->is_sealed;
    *is_too_long = !rollup->is_sealed && rollup->level > 0 && (!gives_way || levels->has_sealed) &&
                   rollup->last_millis - rollup->first_millis >= course->step;
    const int64_t index = rollup->last_millis / course->step - course->first_millis / course->step;
    int result = 0;
    if (!gives_way && index >= 0 && index < LEVEL_MAX_STEPS)
        result = choose(levels, &course->chosen[index], rollup, false);
    if (result == 0 && (!gives_way || levels->has_sealed))
        result = choose(levels, &course->chosen[LEVEL_MAX_STEPS], rollup, true);
    return result;
}

static int choose_rollups(struct level_sweep *levels)
{
    struct plan *plan = &levels->sweep.plan;
    int result = 0;
    for (size_t count; result == 0 && (count = rollup_list_count(&plan->rollups)) > 0;) {
        JP_AUTO_FREE bool *too_long = calloc(count, sizeof(*too_long));
        if (!too_long)
            return -ENOMEM;
        bool refines = false;
        for (size_t i = 0; i < count && result == 0; i++) {
            result = consider(levels, rollup_list_at(&plan->rollups, i), &too_long[i]);
            rollup_list_at(&plan->rollups, i)->records = 0;
            refines |= too_long[i];
        }
        levels->sweep.reading->is_coarse = refines && count > MAX_REFINED_ROLLUPS;
        if (result != 0 || !refines || levels->sweep.reading->is_coarse)
            break;
        result = plan_refine(plan, too_long, NULL);
        if (result == 0)
            result = query_limits_check_time(plan->selection->limits);
    }
    return result;
}

static int visit_stacks(void *context, size_t index, const struct rollup_content *content)
{
    struct sweep *sweep = context;
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = sweep_read_profile(sweep, index, content, &profile);
    return result == 0
               ? sweep_visit_block(sweep, &sweep->batch[index], &profile.header, &profile.stacks)
               : result;
}

/* Those that need raw records come first, in the order of time. */
static int compare_courses(const void *left, const void *right)
{
    const struct course *a = left;
    const struct course *b = right;
    return needs_raw(a) != needs_raw(b) ? needs_raw(b) - needs_raw(a)
                                        : JP_COMPARE(a->first_millis, b->first_millis);
}

/* Reads the raw records of the processes whose steps are shorter than any slot. */
static int read_short_courses(struct level_sweep *levels)
{
    const struct sweep *sweep = &levels->sweep;
    const struct selection *whole = sweep->plan.selection;
    JP_AUTO_FREE struct filter *filters =
        calloc(whole->filter_count + PROCESSES_PER_SCAN, sizeof(*filters));
    if (!filters)
        return -ENOMEM;
    size_t kept = 0;
    for (size_t i = 0; i < whole->filter_count; i++) {
        if (strcmp(whole->filters[i].key, "process") != 0)
            filters[kept++] = whole->filters[i];
    }
    JP_SORT(levels->courses, struct course, compare_courses);
    const struct course *courses = JP_ITEMS(levels->courses, struct course);
    size_t count = 0;
    while (count < levels->uuids.count && needs_raw(&courses[count]))
        count++;
    int result = 0;
    for (size_t next = 0; next < count && result == 0;) {
        struct selection part = *whole;
        part.filters = filters;
        part.filter_count = kept;
        part.from_millis = JP_MAX(whole->from_millis, courses[next].first_millis);
        int64_t last = 0;
        /* A scan costs by its range too, so it does not reach over a long pause. */
        do {
            const char *uuid = jp_intern_entry(&levels->uuids, courses[next].process);
            filters[part.filter_count++] = (struct filter){.key = "process", .value = uuid};
            last = JP_MAX(last, courses[next].last_millis);
        } while (++next < count && part.filter_count < kept + PROCESSES_PER_SCAN &&
                 courses[next].first_millis - last < slot_span(2));
        part.to_millis = JP_MIN(whole->to_millis - 1, last) + 1;
        result = sweep->read_gap(sweep->plan.source, &part, sweep->visit, sweep->context,
                                 sweep->plan.error);
    }
    return result;
}

int read_levels(struct source *source, const struct selection *selection, struct reading *reading,
                record_visitor visit, void *context, struct jp_error *error)
{
    if (!source->rollups)
        return source->records(source, selection, visit, context, error);
    struct level_sweep levels = {
        .sweep = {.plan = sweep_make_plan(source, selection, "process", error),
                  .reading = reading,
                  .read_gap = source->records,
                  .visit = visit,
                  .context = context,
                  .cuts = &(struct cuts){0}}};
    struct plan *plan = &levels.sweep.plan;
    int result = plan_start(plan);
    if (result == 0)
        result = plan_cover(plan, LONGEST_LEVEL);
    if (result == 0)
        result = find_courses(&levels);
    if (result == 0)
        result = choose_rollups(&levels);
    if (result == 0)
        result = read_short_courses(&levels);
    if (result == 0)
        result = sweep_visit_all(&levels.sweep, &levels.found, visit_stacks);
    plan_free(plan);
    rollup_list_free(&levels.found);
    jp_buffer_free(&levels.courses);
    jp_intern_free(&levels.uuids);
    return result;
}
