#include "runtime/schedule.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

/* Less than this is taken for drift, or for a pause between reading the two clocks. */
enum {
    SMALLEST_STEP_MS = 250
};

/* Queries put a window's calls into the minute in which it starts, so it must end there too. */
#define MINUTE_MS INT64_C(60000)

static int64_t round_down(int64_t time, int64_t period)
{
    return time - time % period;
}

void schedule_init(struct schedule *schedule, struct instant now)
{
    *schedule = (struct schedule){.start_ms = now.wall_ms, .last_reading = now};
}

static int64_t window_time(struct schedule *schedule, struct instant now)
{
    const int64_t step = (now.wall_ms - schedule->last_reading.wall_ms) -
                         (now.monotonic_ms - schedule->last_reading.monotonic_ms);
    schedule->last_reading = now;
    if (llabs(step) >= SMALLEST_STEP_MS)
        schedule->lead_ms = JP_MAX(schedule->lead_ms - step, 0);
    if (schedule->lead_ms > SCHEDULE_MAX_LEAD_MS) {
        schedule->start_ms -= schedule->lead_ms;
        schedule->lead_ms = 0;
    }
    return now.wall_ms + schedule->lead_ms;
}

/* A window ends on each multiple of each of these. One that does not apply repeats the interval. */
struct periods {
    int64_t ms[4];
};

static struct periods periods_of(const struct schedule *schedule, const struct options *settings)
{
    const int64_t interval_ms = settings->interval_ns / JP_NANOS_PER_MILLI;
    const bool times_methods = settings->methods.count > 0;
    const bool has_method_window = times_methods || settings->arguments.count > 0;
    return (struct periods){{
        interval_ms,
        has_method_window ? settings->method_window_ns / JP_NANOS_PER_MILLI : interval_ms,
        times_methods || (schedule->has_requests && settings->endpoints) ? MINUTE_MS : interval_ms,
        schedule->longest_ms ? JP_MIN(schedule->longest_ms, interval_ms) : interval_ms,
    }};
}

static int64_t boundary_at_or_before(const struct schedule *schedule,
                                     const struct options *settings, int64_t time)
{
    const struct periods periods = periods_of(schedule, settings);
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < JP_COUNT(periods.ms); i++)
        last = JP_MAX(last, round_down(time, periods.ms[i]));
    return last;
}

static int64_t boundary_after(const struct schedule *schedule, const struct options *settings,
                              int64_t time)
{
    const struct periods periods = periods_of(schedule, settings);
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < JP_COUNT(periods.ms); i++)
        next = JP_MIN(next, round_down(time, periods.ms[i]) + periods.ms[i]);
    return next;
}

int64_t schedule_remaining(struct schedule *schedule, const struct options *settings,
                           struct instant now)
{
    const int64_t time = window_time(schedule, now);
    return JP_MAX(boundary_after(schedule, settings, schedule->start_ms) - time, 0);
}

struct window schedule_cut(struct schedule *schedule, const struct options *settings,
                           struct instant now, bool final)
{
    const int64_t time = window_time(schedule, now);
    const int64_t method_window_ms = settings->method_window_ns / JP_NANOS_PER_MILLI;
    struct window window = {.start_ms = schedule->start_ms, .final = final};
    window.end_ms = final ? JP_MAX(time, window.start_ms + 1)
                          : JP_MAX(boundary_at_or_before(schedule, settings, time),
                                   boundary_after(schedule, settings, window.start_ms));
    window.method_window_start_ms = round_down(window.start_ms, method_window_ms);
    window.ends_method_window =
        final || window.end_ms >= window.method_window_start_ms + method_window_ms;

    schedule->start_ms = window.end_ms;
    const int64_t catch_up_ms =
        (boundary_after(schedule, settings, window.end_ms) - window.end_ms) / 10;
    schedule->lead_ms -= JP_MIN(schedule->lead_ms, catch_up_ms);
    return window;
}
