#include "profilers/pressure/gauge.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define MIB (INT64_C(1) << 20)
#define LIMIT (1000 * MIB)

static struct gauge gauge;
static struct gauge_reading now;

static void begin_at(int64_t used)
{
    gauge = (struct gauge){0};
    now = (struct gauge_reading){1000000, used, LIMIT};
    gauge_add(&gauge, now);
}

/* Reads four times a second and at each window, until the time is up or the memory has run out. */
static void grow(int64_t bytes_per_second, int64_t millis)
{
    for (const int64_t end = now.time_ms + millis; now.time_ms < end;) {
        const int64_t step = gauge.window_ms == GAUGE_SHORTEST_WINDOW_MS ? gauge.window_ms : 250;
        now.time_ms += step;
        now.used += bytes_per_second * step / 1000;
        if (now.used >= LIMIT)
            return;
        gauge_add(&gauge, now);
    }
}

static void every_rate_of_leak_ends_in_short_windows(void **state)
{
    for (int64_t rate = 100 << 10; rate < 1000 * MIB; rate *= 3) {
        begin_at(300 * MIB);
        grow(rate, INT32_MAX);
        assert_int_equal(gauge.window_ms, GAUGE_SHORTEST_WINDOW_MS);
        assert_in_range(gauge.growth, rate - rate / 20, rate + rate / 20);
    }
}

static void a_start_up_far_from_the_limit_is_no_pressure(void **state)
{
    begin_at(30 * MIB);
    grow(300 * MIB, 1000);
    assert_int_equal(gauge.window_ms, 0);
}

static void a_rush_that_stops_is_reported_as_over(void **state)
{
    begin_at(300 * MIB);
    grow(400 * MIB, 1000);
    assert_int_equal(gauge.window_ms, GAUGE_SHORTEST_WINDOW_MS);
    grow(0, 1500);
    assert_int_equal(gauge.window_ms, GAUGE_SHORT_WINDOW_MS);
    assert_int_equal(gauge.growth, 0);
    grow(0, 2000);
    assert_int_equal(gauge.window_ms, 0);
}

static void a_steady_level_near_the_limit_calms_down(void **state)
{
    begin_at(940 * MIB);
    grow(0, 50000);
    assert_int_equal(gauge.window_ms, GAUGE_SHORT_WINDOW_MS);
    for (int swing = 0; swing < 5; swing++) {
        grow(-5 * MIB, 5000);
        grow(5 * MIB, 5000);
    }
    assert_int_equal(gauge.window_ms, 0);
    grow(MIB, 10000);
    assert_int_equal(gauge.window_ms, GAUGE_SHORT_WINDOW_MS);
}

static void the_last_hundredth_never_calms_down(void **state)
{
    begin_at(995 * MIB);
    grow(0, 600000);
    assert_int_equal(gauge.window_ms, GAUGE_SHORT_WINDOW_MS);
    now.limit = 0;
    grow(0, 1);
    assert_int_equal(gauge.window_ms, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rate_of_leak_ends_in_short_windows),
        cmocka_unit_test(a_start_up_far_from_the_limit_is_no_pressure),
        cmocka_unit_test(a_rush_that_stops_is_reported_as_over),
        cmocka_unit_test(a_steady_level_near_the_limit_calms_down),
        cmocka_unit_test(the_last_hundredth_never_calms_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
