/* How long runs and probes last, on a clock that the test moves. */
#include "jvmpulse/clock.h"
#include "runtime/lifecycle.h"
#include "runtime/overlay.h"
#include "runtime/windows.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SECONDS(count) (JP_NANOS_PER_SECOND * (count))

static const struct options own = {.control = CONTROL_ALL, .interval_ns = SECONDS(10)};
static int64_t now;
static struct jp_desired_state applied;
static int changes;
static bool out_of_memory;

int64_t jp_monotonic_nanos(void)
{
    return now;
}

int64_t jp_epoch_millis(void)
{
    return now / JP_NANOS_PER_MILLI;
}

const struct options *control_take_turn(void)
{
    return &own;
}

void control_end_turn(void)
{
}

bool control_overlay(const char *overrides, const struct jp_desired_state *orders)
{
    if (out_of_memory)
        return false;
    applied = *orders;
    changes++;
    return true;
}

bool control_has_overlay(void)
{
    return applied.run.id[0] || applied.probes.count > 0;
}

void windows_report(void)
{
}

static void a_probe_lasts_until_300_seconds_after_the_last_reply(void **state)
{
    const struct jp_desired_state orders = {.probes = {1, {"a.B.c"}}};
    changes = 0;
    overlay_step(&orders);
    now += SECONDS(200);
    const int64_t deadline = overlay_step(&orders);
    assert_int_equal(deadline, now + SECONDS(300));

    now = deadline - 1;
    overlay_step(NULL);
    assert_int_equal(changes, 1);
    now = deadline;
    assert_int_equal(overlay_step(NULL), INT64_MAX);
    assert_int_equal(applied.probes.count, 0);

    overlay_step(&orders);
    assert_string_equal(applied.probes.patterns[0], "a.B.c");
    overlay_step(&(struct jp_desired_state){0});
    assert_false(control_has_overlay());
}

static void a_repeated_run_is_neither_prolonged_nor_started_again(void **state)
{
    const struct jp_desired_state orders = {.run = {"a", "lock", 0, 30}};
    changes = 0;
    const int64_t deadline = overlay_step(&orders);
    assert_int_equal(deadline, now + SECONDS(30));
    now += SECONDS(20);
    assert_int_equal(overlay_step(&orders), deadline);

    now = deadline;
    overlay_step(&orders);
    overlay_step(&orders);
    assert_false(control_has_overlay());
    assert_int_equal(changes, 2);
}

static void the_end_of_a_run_is_tried_until_it_works(void **state)
{
    now = overlay_step(
        &(struct jp_desired_state){.run = {"b", "lock", 0, 1}, .probes = {1, {"a.B.c"}}});
    out_of_memory = true;
    const int64_t retry = overlay_step(NULL);
    assert_int_equal(retry, now + SECONDS(1));

    out_of_memory = false;
    now = retry;
    overlay_step(NULL);
    assert_string_equal(applied.run.id, "");
    assert_int_equal(applied.probes.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_lasts_until_300_seconds_after_the_last_reply),
        cmocka_unit_test(a_repeated_run_is_neither_prolonged_nor_started_again),
        cmocka_unit_test(the_end_of_a_run_is_tried_until_it_works),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
