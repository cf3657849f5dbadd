#include "profilers/pressure/gauge.h"

#include "jvmpulse/util.h"

enum {
    SECOND_MS = 1000,
    QUARTER_MS = 250,
    HISTORY_STEP_MS = 20, /* So that the history covers a second. */
    WARNING_SECONDS = 3,
    AFTER_A_RUSH_MS = 2000,
    /* Many healthy JVMs stay near their limit for good, so that alone shortens no window for long.
     */
    AFTER_A_NEW_HIGH_MS = 60000,
    STEPS_IN_LIMIT = 200,
};

/* Since the newest reading that is at least this old, or else since the oldest. */
static int64_t growth_over(const struct gauge *gauge, int64_t span_ms)
{
    const struct gauge_reading *now = &gauge->latest;
    const struct gauge_reading *then = now;
    const size_t known = JP_MIN(gauge->readings, (size_t)GAUGE_HISTORY);
    for (size_t age = 1; age <= known && now->time_ms - then->time_ms < span_ms; age++)
        then = &gauge->history[(gauge->readings - age) % GAUGE_HISTORY];
    return (now->used - then->used) * SECOND_MS / JP_MAX(now->time_ms - then->time_ms, span_ms);
}

static void remember(struct gauge *gauge, struct gauge_reading reading)
{
    gauge->latest = reading;
    const struct gauge_reading *newest = &gauge->history[(gauge->readings - 1) % GAUGE_HISTORY];
    if (gauge->readings == 0 || reading.time_ms - newest->time_ms >= HISTORY_STEP_MS)
        gauge->history[gauge->readings++ % GAUGE_HISTORY] = reading;
}

/* A level that swings within the last tenth sets no new high each time. */
static bool is_new_high(struct gauge *gauge)
{
    const struct gauge_reading *now = &gauge->latest;
    if (now->used < now->limit / 10 * 8)
        gauge->high_mark = gauge->high_until_ms = 0;
    if (now->used < JP_MAX(now->limit / 10 * 9, gauge->high_mark + now->limit / STEPS_IN_LIMIT))
        return false;
    gauge->high_mark = now->used;
    return true;
}

void gauge_add(struct gauge *gauge, struct gauge_reading reading)
{
    if (reading.limit <= 0) {
        gauge->latest = reading;
        gauge->readings = 0;
        gauge->window_ms = 0;
        return;
    }
    remember(gauge, reading);
    const int64_t lately = growth_over(gauge, QUARTER_MS);
    const int64_t steadily = growth_over(gauge, SECOND_MS);
    gauge->growth = JP_MAX(JP_MAX(lately, steadily), 0);

    const int64_t room = JP_MAX(reading.limit - reading.used, 0);
    const bool is_imminent = room < gauge->growth;
    if (is_new_high(gauge))
        gauge->high_until_ms = reading.time_ms + AFTER_A_NEW_HIGH_MS;
    /* The window after a rush must be short too: it tells that the rush is over. */
    if (is_imminent || room < reading.limit / 100 ||
        (room < reading.used && room < gauge->growth * WARNING_SECONDS))
        gauge->rush_until_ms = reading.time_ms + AFTER_A_RUSH_MS;
    const bool is_short = reading.time_ms < JP_MAX(gauge->high_until_ms, gauge->rush_until_ms);
    gauge->window_ms = is_imminent ? GAUGE_SHORTEST_WINDOW_MS
                       : is_short  ? GAUGE_SHORT_WINDOW_MS
                                   : 0;
}
