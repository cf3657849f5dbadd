#include "query/gain.h"

#include "jvmpulse/util.h"

#include <math.h>

/* In standard deviations. The second is asked only of a gain that has passed the first. */
#define SURE 3
#define SURE_OF_LATE 2
/* A steady leak gains half in the second half, and a third if only its troughs are compared. */
#define LEAST_LATE_SHARE 0.2
#define ONE_STEP_SHARE 0.8
/* With so many points, a level whose samples are being replaced is seen to fall. */
#define POINTS_TO_SEE_FALLS 8

const char *const verdict_names[] = {[VERDICT_UNCLEAR] = "unclear",
                                     [VERDICT_LEVELLED] = "levelled",
                                     [VERDICT_NEW] = "new",
                                     [VERDICT_GROWING] = "growing"};

struct course {
    const struct gain_point *points;
    size_t count;
    double fall;
};

/* From 0 for the first point to 1 for the last. */
static double progress(const struct course *course, size_t index)
{
    const int64_t first = course->points[0].millis;
    const int64_t span = course->points[course->count - 1].millis - first;
    return span > 0 ? (double)(course->points[index].millis - first) / (double)span : 0;
}

static size_t last_until(const struct course *course, double share)
{
    size_t index = 0;
    while (index + 1 < course->count && progress(course, index + 1) <= share)
        index++;
    return index;
}

/* Among the points from one index to another, in either direction. The first met wins a tie. */
static struct gain_point lowest(const struct course *course, size_t from, size_t to)
{
    struct gain_point low = course->points[from];
    while (from != to) {
        from = from < to ? from + 1 : from - 1;
        low = course->points[from].value < low.value ? course->points[from] : low;
    }
    return low;
}

static double largest_fall(const struct gain_point *points, size_t count)
{
    double peak = 0;
    double fall = 0;
    for (size_t i = 0; i < count; i++) {
        peak = fmax(peak, points[i].value);
        fall = fmax(fall, peak - points[i].value);
    }
    return fall;
}

/* The last point may hold garbage, but hardly more than the level has ever been seen to lose. */
static struct gain_point find_end(const struct course *course)
{
    const size_t last = course->count - 1;
    const struct gain_point trough =
        lowest(course, last, JP_MIN(last_until(course, 0.75) + 1, last));
    struct gain_point end = course->points[last];
    end.value -= course->fall;
    return end.value > trough.value ? end : trough;
}

/* Whether most of what stayed came between two points, and the level has had time to go on. */
static bool came_in_one_step(const struct course *course, double start, double end)
{
    double floor = end;
    for (size_t i = course->count - 1; i > 0; i--) {
        const double before = fmax(fmin(floor, course->points[i - 1].value), start);
        if (floor - before >= ONE_STEP_SHARE * (end - start) && progress(course, i) <= 0.875)
            return true;
        floor = before;
    }
    return false;
}

/*
 * A sampled total has a variance of about its grain times itself. But two totals differ only by the
 * samples that came and went, so what lay still adds nothing, unless it has been thinned.
 */
static double variance_between(const struct course *course, struct gain_point from,
                               struct gain_point to)
{
    const double apart = from.grain * from.value + to.grain * to.value;
    if (course->count < POINTS_TO_SEE_FALLS || (from.value > 0 && to.grain > 1.1 * from.grain))
        return apart;
    return fmin(apart, to.grain * fabs(to.value - from.value) + course->fall * course->fall);
}

struct gain gain_measure(const struct gain_point *points, size_t count, int64_t began_millis)
{
    const struct course course = {points, count, largest_fall(points, count)};
    const struct gain_point start = lowest(&course, 0, last_until(&course, 0.25));
    const struct gain_point middle = lowest(&course, last_until(&course, 0.5), count - 1);
    const struct gain_point end = find_end(&course);
    const struct gain gain = {
        .start = start.value,
        .end = end.value,
        .millis = (double)(end.millis - start.millis),
        .variance = count > 1 ? variance_between(&course, start, end) : 0,
        .late = came_in_one_step(&course, start.value, end.value) ? 0 : end.value - middle.value,
        .late_variance = count > 1 ? variance_between(&course, middle, end) : 0,
        .fall = course.fall,
    };
    /* Profiles that cover less than half of a life have missed most of what it gained. */
    const int64_t first = points[0].millis;
    if (began_millis == GAIN_BEGAN_EARLIER || gain_verdict(&gain) == VERDICT_GROWING ||
        (count > 1 && points[count - 1].millis - first >= first - began_millis))
        return gain;
    return (struct gain){.end = end.value,
                         .millis = (double)JP_MAX(end.millis - began_millis, 0),
                         .variance = end.grain * end.value,
                         .from_new = end.value};
}

void gain_add(struct gain *sum, const struct gain *part)
{
    sum->start += part->start;
    sum->end += part->end;
    sum->millis += part->millis;
    sum->variance += part->variance;
    sum->late += part->late;
    sum->late_variance += part->late_variance;
    sum->fall += part->fall;
    sum->from_new += part->from_new;
}

/* A quarter of the time that lacks a trough still reaches halfway down a sawtooth. */
double gain_noise(const struct gain *gain)
{
    return SURE * sqrt(gain->variance) + gain->fall / 2;
}

enum verdict gain_verdict(const struct gain *gain)
{
    const double amount = gain_amount(gain);
    if (amount <= gain_noise(gain))
        return VERDICT_UNCLEAR;
    if (gain->late < LEAST_LATE_SHARE * amount)
        return gain->from_new > amount / 2 ? VERDICT_NEW : VERDICT_LEVELLED;
    return gain->late > SURE_OF_LATE * sqrt(gain->late_variance) ? VERDICT_GROWING
                                                                 : VERDICT_UNCLEAR;
}
