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
    *schedule = (struct schedule){.start_ms = now.wall_ms, .seen = now};
}

void schedule_configure(struct schedule *schedule, const struct options *options)
{
    schedule->interval_ms = options->interval_ns / JP_NANOS_PER_MILLI;
    schedule->method_window_ms = options->method_window_ns / JP_NANOS_PER_MILLI;
    schedule->times_methods = options->methods.count > 0;
    schedule->counts_arguments = options->arguments.count > 0;
}

static int64_t window_time(struct schedule *schedule, struct instant now)
{
    const int64_t step =
        (now.wall_ms - schedule->seen.wall_ms) - (now.monotonic_ms - schedule->seen.monotonic_ms);
    schedule->seen = now;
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
    int64_t ms[3];
};

static struct periods periods_of(const struct schedule *schedule)
{
    const bool has_method_window = schedule->times_methods || schedule->counts_arguments;
    return (struct periods){{
        schedule->interval_ms,
        has_method_window ? schedule->method_window_ms : schedule->interval_ms,
        schedule->times_methods ? MINUTE_MS : schedule->interval_ms,
    }};
}

/* The last boundary at or before `time`. */
static int64_t last_boundary(const struct schedule *schedule, int64_t time)
{
    const struct periods periods = periods_of(schedule);
    int64_t last = INT64_MIN;
    for (size_t i = 0; i < JP_COUNT(periods.ms); i++)
        last = JP_MAX(last, round_down(time, periods.ms[i]));
    return last;
}

static int64_t next_boundary(const struct schedule *schedule)
{
    const struct periods periods = periods_of(schedule);
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < JP_COUNT(periods.ms); i++)
        next = JP_MIN(next, round_down(schedule->start_ms, periods.ms[i]) + periods.ms[i]);
    return next;
}

int64_t schedule_remaining(struct schedule *schedule, struct instant now)
{
    const int64_t time = window_time(schedule, now);
    return JP_MAX(next_boundary(schedule) - time, 0);
}

struct window schedule_cut(struct schedule *schedule, struct instant now, bool final)
{
    const int64_t time = window_time(schedule, now);
    struct window window = {.start_ms = schedule->start_ms, .final = final};
    window.end_ms = final ? JP_MAX(time, window.start_ms + 1)
                          : JP_MAX(last_boundary(schedule, time), next_boundary(schedule));
    window.method_window_start_ms = round_down(window.start_ms, schedule->method_window_ms);
    window.ends_method_window =
        final || window.end_ms >= window.method_window_start_ms + schedule->method_window_ms;

    schedule->start_ms = window.end_ms;
    const int64_t repaid = (next_boundary(schedule) - window.end_ms) / 10;
    schedule->lead_ms -= JP_MIN(schedule->lead_ms, repaid);
    return window;
}
