/* How long runs and probes last, on a clock that the test moves. */
#include "jvm/identity.h"
#include "jvmpulse/clock.h"
#include "runtime/remote.h"
#include "runtime/windows.h"
#include "settings/snapshot.h"
#include "support/cost.h"

#include <errno.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define SECONDS(count) (JP_NANOS_PER_SECOND * (count))

static int64_t now;
static int changes;
static bool refuses_changes;

int64_t jp_monotonic_nanos(void)
{
    return now;
}

int64_t jp_epoch_millis(void)
{
    return now / JP_NANOS_PER_MILLI;
}

struct timespec jp_timespec(int64_t nanos)
{
    return (struct timespec){0};
}

/* The tests take the thread's steps themselves. */
int cost_start_thread(const char *name, void (*run)(void *), void *argument, pthread_t *thread)
{
    return -EAGAIN;
}

const char *identity_uuid(void)
{
    return "process";
}

bool windows_change(const struct options *next)
{
    if (refuses_changes) {
        settings_discard(next);
        return false;
    }
    settings_publish(next);
    changes++;
    return true;
}

bool windows_are_stopped(void)
{
    return false;
}

void windows_send_status(void)
{
}

static int load_settings(void **state)
{
    int problems = 0;
    settings_publish(settings_load("control=all,wall=70ms", &problems));
    return problems;
}

static void a_probe_lasts_until_300_seconds_after_the_last_reply(void **state)
{
    const struct jp_desired_state desired = {.probes = {1, {"a.B.c"}}};
    changes = 0;
    remote_reconcile(&desired);
    now += SECONDS(200);
    const int64_t deadline = remote_reconcile(&desired);
    assert_int_equal(deadline, now + SECONDS(300));

    now = deadline - 1;
    remote_reconcile(NULL);
    assert_int_equal(changes, 1);
    now = deadline;
    assert_int_equal(remote_reconcile(NULL), INT64_MAX);
    assert_int_equal(settings_current()->methods.count, 0);

    remote_reconcile(&desired);
    assert_string_equal(settings_current()->methods.items[0], "a.B.c");
    remote_reconcile(&(struct jp_desired_state){0});
    assert_ptr_equal(settings_current(), settings_local());
}

static void a_repeated_run_is_neither_prolonged_nor_started_again(void **state)
{
    const struct jp_desired_state desired = {.run = {"a", "lock", 0, 30}};
    changes = 0;
    const int64_t deadline = remote_reconcile(&desired);
    assert_int_equal(deadline, now + SECONDS(30));
    now += SECONDS(20);
    assert_int_equal(remote_reconcile(&desired), deadline);

    now = deadline;
    remote_reconcile(&desired);
    remote_reconcile(&desired);
    assert_ptr_equal(settings_current(), settings_local());
    assert_int_equal(changes, 2);
}

static void the_end_of_a_run_is_tried_until_it_works(void **state)
{
    now = remote_reconcile(
        &(struct jp_desired_state){.run = {"b", "lock", 0, 1}, .probes = {1, {"a.B.c"}}});
    refuses_changes = true;
    const int64_t retry = remote_reconcile(NULL);
    assert_int_equal(retry, now + SECONDS(1));

    refuses_changes = false;
    now = retry;
    remote_reconcile(NULL);
    assert_string_equal(settings_current()->run, "");
    assert_int_equal(settings_current()->methods.count, 1);
}

static void a_run_leaves_the_local_settings_alone_and_ends_when_they_change(void **state)
{
    const struct options *local = settings_local();
    const int64_t period = 5 * JP_NANOS_PER_MILLI;
    remote_reconcile(&(struct jp_desired_state){.run = {"c", "wall", period, 30}});
    assert_int_equal(settings_current()->wall_ns, period);
    assert_string_equal(settings_current()->run, "c");
    assert_ptr_equal(settings_local(), local);
    assert_int_equal(local->wall_ns, 70 * JP_NANOS_PER_MILLI);

    settings_publish(settings_with_overrides(local, "flush_timeout=7s"));
    assert_int_equal(remote_reconcile(NULL), INT64_MAX);
    assert_int_equal(settings_current()->wall_ns, 70 * JP_NANOS_PER_MILLI);
    assert_string_equal(settings_current()->run, "");
    assert_int_equal(settings_flush_timeout_ns(), SECONDS(7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_lasts_until_300_seconds_after_the_last_reply),
        cmocka_unit_test(a_repeated_run_is_neither_prolonged_nor_started_again),
        cmocka_unit_test(the_end_of_a_run_is_tried_until_it_works),
        cmocka_unit_test(a_run_leaves_the_local_settings_alone_and_ends_when_they_change),
    };
    return cmocka_run_group_tests(tests, load_settings, NULL);
}
