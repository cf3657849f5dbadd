#include "profilers/metrics/allowance.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define MILLI JP_NANOS_PER_MILLI
#define SECOND JP_NANOS_PER_SECOND

static struct allowance allowance;
static int64_t now;

static int start(void **state)
{
    allowance = (struct allowance){.share = 0.001, .most_ns = 400 * MILLI};
    now = SECOND;
    return 0;
}

/* Returns how many of the windows had a reading. */
static int run_windows(int count, int64_t length, enum urgency urgency, int64_t cost)
{
    int readings = 0;
    for (int i = 0; i < count; i++) {
        now += length;
        if (allowance_permits(&allowance, urgency, now)) {
            allowance_pay(&allowance, cost);
            readings++;
        }
    }
    return readings;
}

static void a_cheap_reading_is_in_every_window(void **state)
{
    assert_int_equal(run_windows(1000, 10 * SECOND, ROUTINE, 9 * MILLI), 1000);
}

static void a_costly_reading_keeps_to_its_share(void **state)
{
    assert_in_range(run_windows(1000, 10 * SECOND, ROUTINE, 500 * MILLI), 20, 21);
}

static void long_pressure_leaves_savings_for_the_end(void **state)
{
    assert_in_range(run_windows(2000, SECOND / 2, HURRIED, 10 * MILLI), 109, 111);
    assert_in_range(run_windows(100, SECOND / 10, URGENT, 10 * MILLI), 30, 32);
}

static void a_slow_reading_stays_out_of_short_windows_for_a_while(void **state)
{
    assert_int_equal(run_windows(1, SECOND, ROUTINE, 120 * MILLI), 1);
    assert_int_equal(run_windows(59, SECOND, URGENT, MILLI), 0);
    assert_int_equal(run_windows(10, SECOND, URGENT, MILLI), 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_cheap_reading_is_in_every_window, start),
        cmocka_unit_test_setup(a_costly_reading_keeps_to_its_share, start),
        cmocka_unit_test_setup(long_pressure_leaves_savings_for_the_end, start),
        cmocka_unit_test_setup(a_slow_reading_stays_out_of_short_windows_for_a_while, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
