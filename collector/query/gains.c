#include "query/gains.h"

#include "select/query_limits.h"

#include <errno.h>
#include <math.h>

/* Among fewer, the median may be a large object that was sure to be sampled. */
#define OBSERVATIONS_FOR_GRAIN 32

/* A group's values in one process. */
struct row {
    uint32_t group;
    double values[LEVEL_MAX_POINTS];
};

bool gains_can_measure(const struct gains *gains, size_t process)
{
    return levels_series(gains->levels, process)->count > 1 ||
           gains->began_millis[process] != GAIN_BEGAN_EARLIER;
}

static double grain_of(const struct gains *gains, const struct level_point *point)
{
    const double median = (double)point->median_weight;
    return point->observations < OBSERVATIONS_FOR_GRAIN ? fmin(median, gains->usual_grain) : median;
}

/* `places` has each group's place in `rows`, plus one. */
static void fill_rows(const struct level_series *series, const uint32_t *groups, uint32_t *places,
                      struct jp_buffer *rows)
{
    for (uint32_t at = 0; at < series->count; at++) {
        const struct jp_buffer *stacks = &series->points[at].stacks;
        for (size_t i = 0; i < JP_LENGTH(*stacks, struct stack_weight); i++) {
            const struct stack_weight *stack = JP_ITEMS(*stacks, struct stack_weight) + i;
            const uint32_t group = groups[stack->node];
            if (group == NO_GROUP)
                continue;
            if (places[group] == 0) {
                jp_buffer_append(rows, &(struct row){.group = group}, sizeof(struct row));
                places[group] = (uint32_t)JP_LENGTH(*rows, struct row);
            }
            if (rows->failed)
                return;
            JP_ITEMS(*rows, struct row)[places[group] - 1].values[at] += (double)stack->weight;
        }
    }
}

static void add_to_trend(const struct gains *gains, const struct gain_point *points, size_t count,
                         bool is_from_nothing, struct trend *trend)
{
    const double span = (double)(gains->last_millis - gains->first_millis);
    size_t passed = 0;
    for (size_t i = 0; i < TREND_POINTS; i++) {
        const double elapsed = span * (double)i / (TREND_POINTS - 1);
        while (passed < count && (double)(points[passed].millis - gains->first_millis) <= elapsed)
            passed++;
        if (passed > 0 || !is_from_nothing)
            trend->values[i] += points[JP_MAX(passed, 1) - 1].value;
    }
}

static void add_to_group(struct group_gain *group, const struct gain *gain, uint32_t process)
{
    const enum verdict verdict = gain_verdict(gain);
    const double amount = gain_amount(gain);
    gain_add(&group->sum, gain);
    if (verdict == VERDICT_GROWING) {
        gain_add(&group->growing, gain);
        group->growing_processes++;
    }
    if (group->processes++ == 0 || verdict > group->top_verdict ||
        (verdict == group->top_verdict && amount > group->top_amount)) {
        group->top_process = process;
        group->top_verdict = verdict;
        group->top_amount = amount;
    }
}

static void measure_row(const struct gains *gains, uint32_t process, const struct row *row,
                        struct group_gain *group, struct trend *trend)
{
    const struct level_series *series = levels_series(gains->levels, process);
    const int64_t began = gains->began_millis[process];
    struct gain_point points[LEVEL_MAX_POINTS];
    size_t count = 0;
    for (uint32_t at = 0; at < series->count; at++) {
        const struct level_point *point = &series->points[at];
        /* A new JVM's heap shows nothing until its first collection, whatever it holds. */
        if (count > 0 || point->observations > 0 || began == GAIN_BEGAN_EARLIER)
            points[count++] =
                (struct gain_point){point->millis, row->values[at], grain_of(gains, point)};
    }
    if (count == 0)
        return;
    const struct gain gain = gain_measure(points, count, began);
    add_to_group(group, &gain, process);
    if (trend)
        add_to_trend(gains, points, count, gain.from_new > 0, trend);
}

/* A leak may be too slow to show in any one process, or be in only one of many. */
static enum verdict judge(const struct group_gain *group)
{
    const enum verdict of_sum = gain_verdict(&group->sum);
    return of_sum == VERDICT_UNCLEAR || group->top_verdict == VERDICT_GROWING ? group->top_verdict
                                                                              : of_sum;
}

int gains_measure(const struct gains *gains, const uint32_t *groups, uint32_t count,
                  struct group_gain *out, struct trend *trends)
{
    JP_AUTO_FREE uint32_t *places = calloc((size_t)count + 1, sizeof(*places));
    JP_AUTO_BUFFER struct jp_buffer rows = {0};
    int result = places ? 0 : -ENOMEM;
    for (uint32_t process = 0; process < levels_count(gains->levels) && result == 0; process++) {
        if (!gains_can_measure(gains, process))
            continue;
        rows.size = 0;
        fill_rows(levels_series(gains->levels, process), groups, places, &rows);
        for (size_t i = 0; i < JP_LENGTH(rows, struct row); i++) {
            const struct row *row = JP_ITEMS(rows, struct row) + i;
            measure_row(gains, process, row, &out[row->group], trends ? &trends[row->group] : NULL);
            places[row->group] = 0;
        }
        result = rows.failed
                     ? -ENOMEM
                     : query_limits_check_time(gains->levels->merge.query->selection.limits);
    }
    for (uint32_t group = 0; group < count; group++)
        out[group].verdict = judge(&out[group]);
    return result;
}

static const struct gain *telling_part(const struct group_gain *group)
{
    return group->growing_processes > 0 ? &group->growing : &group->sum;
}

double group_sustained(const struct group_gain *group)
{
    return gain_verdict(&group->sum) == VERDICT_GROWING
               ? fmax(gain_amount(&group->sum), gain_amount(&group->growing))
               : gain_amount(&group->growing);
}

double group_gain_per_second(const struct group_gain *group)
{
    const struct gain *part = telling_part(group);
    return part->millis > 0 ? 1000 * gain_amount(part) / part->millis : 0;
}
