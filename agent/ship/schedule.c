#include "ship/schedule.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

/* Less than this is taken for drift, or for a pause between reading the two clocks. */
enum {
    SMALLEST_STEP_MS = 250
};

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
    schedule->times_methods = options->methods.count > 0 || options->arguments.count > 0;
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

/* The last boundary at or before `time`. */
static int64_t last_boundary(const struct schedule *schedule, int64_t time)
{
    const int64_t interval = round_down(time, schedule->interval_ms);
    const int64_t method_window = round_down(time, schedule->method_window_ms);
    return schedule->times_methods ? JP_MAX(interval, method_window) : interval;
}

static int64_t next_boundary(const struct schedule *schedule)
{
    const int64_t start = schedule->start_ms;
    const int64_t interval = round_down(start, schedule->interval_ms) + schedule->interval_ms;
    const int64_t method_window =
        round_down(start, schedule->method_window_ms) + schedule->method_window_ms;
    return schedule->times_methods ? JP_MIN(interval, method_window) : interval;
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
