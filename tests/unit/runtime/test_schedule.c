#include "jvmpulse/clock.h"
#include "runtime/schedule.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define HOUR INT64_C(3600000)
#define NOON (500000 * HOUR)

static struct options settings;
static struct schedule schedule;
static struct instant now;

static void begin(int64_t interval_ms, size_t patterns)
{
    now = (struct instant){NOON + 123, 0};
    schedule_init(&schedule, now);
    settings = (struct options){.interval_ns = interval_ms * JP_NANOS_PER_MILLI,
                                .method_window_ns = 60 * JP_NANOS_PER_SECOND,
                                .methods.count = patterns};
}

static struct window next_window(void)
{
    const int64_t wait = schedule_remaining(&schedule, &settings, now);
    now.wall_ms += wait;
    now.monotonic_ms += wait;
    assert_int_equal(schedule_remaining(&schedule, &settings, now), 0);
    return schedule_cut(&schedule, &settings, now, false);
}

static void windows_end_on_both_periods(void **state)
{
    static const int64_t ends[] = {25000, 50000, 60000, 75000, 100000, 120000};
    begin(25000, 1);
    for (size_t i = 0; i < 6; i++) {
        const struct window window = next_window();
        assert_int_equal(window.end_ms, NOON + ends[i]);
        assert_int_equal(window.ends_method_window, ends[i] % 60000 == 0);
        assert_int_equal(window.method_window_start_ms, NOON + (i < 3 ? 0 : 60000));
    }
    const struct window last = schedule_cut(&schedule, &settings, now, true);
    assert_true(last.ends_method_window);
    assert_int_equal(last.end_ms, last.start_ms + 1);
}

static void expect_ends(struct options options, const int64_t *seconds, size_t count)
{
    options.interval_ns = 45 * JP_NANOS_PER_SECOND;
    options.method_window_ns = 300 * JP_NANOS_PER_SECOND;
    settings = options;
    for (size_t i = 0; i < count; i++) {
        const struct window window = next_window();
        assert_int_equal(window.end_ms, NOON + seconds[i] * 1000);
        assert_int_equal(window.ends_method_window, seconds[i] == 300);
    }
}

static void timed_calls_never_share_a_window_with_another_minute(void **state)
{
    static const int64_t ends[] = {45, 60, 90, 120, 135, 180, 225, 240, 270, 300, 315};
    begin(1, 0);
    expect_ends((struct options){.methods.count = 1}, ends, JP_COUNT(ends));
    begin(1, 0);
    schedule.has_requests = true;
    expect_ends((struct options){.endpoints = true}, ends, JP_COUNT(ends));
}

static void minutes_end_no_window_while_nothing_is_timed(void **state)
{
    static const int64_t ends[] = {45, 90, 135, 180, 225, 270, 300, 315};
    begin(1, 0);
    expect_ends((struct options){.arguments.count = 1, .endpoints = true}, ends, JP_COUNT(ends));
}

static void a_step_back_keeps_order_and_is_paid_back(void **state)
{
    begin(10000, 0);
    int64_t end = next_window().end_ms;
    now.wall_ms -= HOUR;
    for (int i = 0; i < 3601; i++) {
        const int64_t before = now.monotonic_ms;
        const struct window window = next_window();
        assert_int_equal(window.start_ms, end);
        assert_int_equal(window.end_ms, end + 10000);
        assert_in_range(now.monotonic_ms - before, 10000, 11000);
        end = window.end_ms;
    }
    assert_int_equal(end, now.wall_ms);
}

static void a_step_forward_makes_one_window(void **state)
{
    begin(10000, 0);
    now.wall_ms += HOUR;
    assert_int_equal(next_window().end_ms, NOON + HOUR);
    assert_int_equal(next_window().end_ms, NOON + HOUR + 10000);
}

static void a_step_back_of_weeks_is_followed(void **state)
{
    begin(10000, 0);
    now.wall_ms -= 1000 * HOUR;
    assert_int_equal(next_window().end_ms, NOON - 1000 * HOUR + 10000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(windows_end_on_both_periods),
        cmocka_unit_test(timed_calls_never_share_a_window_with_another_minute),
        cmocka_unit_test(minutes_end_no_window_while_nothing_is_timed),
        cmocka_unit_test(a_step_back_keeps_order_and_is_paid_back),
        cmocka_unit_test(a_step_forward_makes_one_window),
        cmocka_unit_test(a_step_back_of_weeks_is_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
