#include "select/levels.h"

#include "select/query_limits.h"

#include <errno.h>

/* About how many profiles a query reads, unless that leaves a process too few. */
#define WANTED_PROFILES 4096
#define LEAST_STEPS 8

int64_t level_step(int64_t first_millis, int64_t last_millis, size_t processes)
{
    const int64_t share = (int64_t)(WANTED_PROFILES / JP_MAX(processes, 1));
    const int64_t steps = JP_MAX(JP_MIN(share, LEVEL_MAX_STEPS), LEAST_STEPS);
    /* A power of two, so that each longer step is made of whole shorter ones. */
    int64_t step = 1;
    while (last_millis / step - first_millis / step >= steps)
        step *= 2;
    return step;
}

static int64_t time_of(const struct jp_record *record)
{
    return JP_MAX(record->epoch_millis, 0);
}

static int64_t step_of(const struct levels *levels, const struct level_series *series)
{
    const int64_t last = JP_MAX(time_of(&series->latest.record), series->first_millis);
    return level_step(series->first_millis, last, levels_count(levels));
}

static int compare_observations(const void *left, const void *right)
{
    const struct jp_totals *a = left;
    const struct jp_totals *b = right;
    return JP_COMPARE(a->weight, b->weight);
}

static int weigh_observations(const struct jp_block *block, struct level_point *point)
{
    JP_AUTO_FREE struct jp_totals *each = calloc(block->samples.count + 1, sizeof(*each));
    if (!each)
        return -ENOMEM;
    for (size_t i = 0; i < block->samples.count; i++) {
        const struct jp_sample *sample = jp_block_sample(block, i);
        const uint64_t count = JP_MAX(sample->count, 1);
        each[i] = (struct jp_totals){sample->weight / count, count};
        point->observations = jp_add_capped(point->observations, count);
    }
    qsort(each, block->samples.count, sizeof(*each), compare_observations);
    uint64_t passed = 0;
    for (size_t i = 0; i < block->samples.count && 2 * passed < point->observations; i++) {
        point->median_weight = each[i].weight;
        passed = jp_add_capped(passed, each[i].count);
    }
    return 0;
}

static void remove_point(struct levels *levels, struct level_series *series, uint32_t index)
{
    struct level_point *point = &series->points[index];
    levels->point_bytes -= point->stacks.capacity;
    jp_buffer_free(&point->stacks);
    memmove(point, point + 1, (--series->count - index) * sizeof(*point));
}

static int insert_point(struct levels *levels, struct level_series *series, uint32_t index,
                        const struct jp_record *record)
{
    struct level_point *point = &series->points[index];
    memmove(point + 1, point, (series->count++ - index) * sizeof(*point));
    *point = (struct level_point){.millis = time_of(record), .seq = record->seq};
    int result = stacks_add_profile(&levels->merge, record, &point->stacks);
    if (result == 0)
        result = weigh_observations(record->block, point);
    levels->point_bytes += point->stacks.capacity;
    const size_t more = levels->point_bytes - JP_MIN(levels->point_bytes, levels->charged_bytes);
    levels->charged_bytes += more;
    return result == 0 ? query_limits_hold(levels->merge.query->selection.limits, more) : result;
}

static void thin(struct levels *levels, struct level_series *series, int64_t step)
{
    for (uint32_t i = series->count; i-- > 1;) {
        if (series->points[i].millis / step == series->points[i - 1].millis / step)
            remove_point(levels, series, i);
    }
}

/* For any record but the latest. One that a clock set back has put after that is left out. */
static int offer(struct levels *levels, struct level_series *series, const struct jp_record *record)
{
    const int64_t millis = time_of(record);
    const int64_t last = time_of(&series->latest.record);
    while (series->count > 0 && series->points[series->count - 1].millis >= last)
        remove_point(levels, series, series->count - 1);
    if (millis >= last)
        return 0;
    const int64_t step = step_of(levels, series);
    thin(levels, series, step);
    uint32_t index = 0;
    while (index < series->count && series->points[index].millis / step < millis / step)
        index++;
    if (index < series->count && series->points[index].millis / step == millis / step) {
        if (series->points[index].millis <= millis)
            return 0;
        remove_point(levels, series, index);
    }
    return insert_point(levels, series, index, record);
}

int levels_add_record(void *context, const struct jp_record *record)
{
    struct levels *levels = context;
    struct query_limits *limits = levels->merge.query->selection.limits;
    if (query_limits_skips(limits, record))
        return 0;
    const char *uuid = record->process_uuid;
    const uint32_t number = jp_intern(&levels->uuids, uuid, strlen(uuid));
    if (number == levels_count(levels)) {
        const struct level_series fresh = {.first_millis = INT64_MAX};
        jp_buffer_append(&levels->series, &fresh, sizeof(fresh));
        levels->point_bytes += sizeof(fresh);
    }
    if (levels->uuids.failed || levels->series.failed)
        return -ENOMEM;
    struct level_series *series = levels_series(levels, number);
    const struct jp_record *latest = &series->latest.record;
    series->first_millis = JP_MIN(series->first_millis, time_of(record));
    if (latest->json && latest->seq >= record->seq)
        return latest->seq > record->seq ? offer(levels, series, record) : 0;
    JP_AUTO_RECORD struct jp_record earlier =
        latest->json ? jp_record_share(latest) : (struct jp_record){0};
    const int result = stacks_hold(&levels->merge, &series->latest, record);
    return result == 0 && earlier.json ? offer(levels, series, &earlier) : result;
}

int levels_finish(struct levels *levels)
{
    int result = 0;
    for (size_t i = 0; i < levels_count(levels) && result == 0; i++) {
        struct level_series *series = levels_series(levels, i);
        thin(levels, series, step_of(levels, series));
        result = insert_point(levels, series, series->count, &series->latest.record);
        jp_record_free(&series->latest.record);
    }
    return result;
}

void levels_free(struct levels *levels)
{
    for (size_t i = 0; i < levels_count(levels); i++) {
        struct level_series *series = levels_series(levels, i);
        while (series->count > 0)
            remove_point(levels, series, series->count - 1);
        jp_record_free(&series->latest.record);
    }
    jp_buffer_free(&levels->series);
    jp_intern_free(&levels->uuids);
}
