/* The ledger of safepoints beside a simulated JVM, and the history of pauses. */
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/pauses/safepoints.h"

#include <stdio.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MS JP_NANOS_PER_MILLI
#define SAFEPOINTS 5000

static struct safepoint_ledger ledger;
static struct safepoint_reading jvm; /* What a reading would find now. */
static int64_t last_end_ns;
static struct pause truth[SAFEPOINTS];
static size_t truth_count;
static struct pause found[SAFEPOINTS];
static size_t found_count;

static void take(const struct pause *pause)
{
    found[found_count++] = *pause;
}

static void start_jvm(bool held_includes_sync)
{
    ledger = (struct safepoint_ledger){
        .found = take, .has_totals = true, .held_includes_sync = held_includes_sync};
    jvm = (struct safepoint_reading){.time_ns = last_end_ns = 1000 * MS};
    truth_count = found_count = 0;
    safepoints_begin(&ledger, &jvm);
}

static void read_jvm(bool is_in_collection)
{
    jvm.is_in_collection = is_in_collection;
    safepoints_add(&ledger, &jvm);
    if (jvm.operation_count > 1) {
        jvm.operations[0] = jvm.operations[jvm.operation_count - 1];
        jvm.operation_count = 1;
    }
}

/* `name` is NULL for a safepoint that the event log lacks, and "GC" for a collection. */
static void stop_world(int64_t gap_ns, int64_t sync_ns, int64_t held_ns, const char *name)
{
    struct vm_operation *operation = &jvm.operations[jvm.operation_count];
    const int64_t start_ns = jvm.time_ns + gap_ns;
    if (name) {
        *operation = (struct vm_operation){.start_ns = start_ns};
        snprintf(operation->name, sizeof(operation->name), "%s", name);
        jvm.operation_count++;
    }
    jvm.totals.begun++;
    jvm.totals.application_ns += start_ns - last_end_ns;
    jvm.totals.sync_ns += sync_ns;
    jvm.time_ns = start_ns + sync_ns;
    last_end_ns = jvm.collection.end_ns = jvm.time_ns + held_ns;
    if (name && name[0] == 'G')
        read_jvm(true);
    jvm.totals.held_ns += held_ns + (ledger.held_includes_sync ? sync_ns : 0);
    jvm.time_ns = last_end_ns;
    if (name)
        jvm.operations[jvm.operation_count - 1].end_ns = last_end_ns;
    truth[truth_count++] = (struct pause){
        .start_ns = start_ns, .duration_ns = sync_ns + held_ns, .to_safepoint_ns = sync_ns};
}

static int64_t draw(int64_t below)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + 1;
    return (int64_t)(state >> 33) % below;
}

static bool describes(const struct pause *pause, const struct pause *real)
{
    const int64_t error = llabs(pause->to_safepoint_ns - real->to_safepoint_ns);
    return pause->duration_ns == real->duration_ns && real->start_ns >= pause->start_ns &&
           real->start_ns <= pause->start_ns + pause->leeway_ns &&
           (pause->to_safepoint_ns < 0 || error <= 50001 + real->to_safepoint_ns / 20);
}

static void every_pause_is_one_real_safepoint_and_the_rest_are_counted(void **state)
{
    static const char *const names[] = {"GC", "GC", "ThreadDump", NULL};
    for (int is_old = 0; is_old < 2; is_old++) {
        start_jvm(is_old);
        int64_t left_ns = 0;
        for (int i = 0; i < SAFEPOINTS; i++) {
            stop_world(1 + draw(9 * MS), 1 + draw(draw(5) ? 30000 : 50 * MS), 1 + draw(5 * MS),
                       names[draw(JP_COUNT(names))]);
            left_ns += truth[i].duration_ns;
            if (i % 5 == 4) {
                jvm.time_ns += 1 + draw(9 * MS);
                read_jvm(false);
            }
        }
        for (size_t i = 0; i < found_count; i++) {
            size_t real = 0;
            while (real < truth_count && !describes(&found[i], &truth[real]))
                real++;
            assert_true(real < truth_count);
            left_ns -= found[i].duration_ns;
        }
        assert_in_range(ledger.unresolved_count, 1, SAFEPOINTS / 5);
        assert_int_equal(found_count + ledger.unresolved_count, SAFEPOINTS);
        assert_int_equal(ledger.unresolved_ns, left_ns);
    }
}

static void a_reading_before_the_end_is_counted_waits_for_the_next(void **state)
{
    start_jvm(false);
    stop_world(MS, 40 * MS, MS, NULL);
    jvm.totals.held_ns = 0;
    read_jvm(false);
    assert_int_equal(found_count, 0);
    jvm.totals.held_ns = MS;
    read_jvm(false);
    assert_int_equal(found_count, 1);
    assert_true(describes(&found[0], &truth[0]));
    assert_int_equal(found[0].to_safepoint_ns, 40 * MS);
}

static void a_safepoint_that_its_neighbours_times_hide_is_counted(void **state)
{
    start_jvm(true);
    stop_world(MS, 1000, MS / 10, NULL);
    stop_world(9 * MS, 40 * MS, MS, "ThreadDump");
    jvm.time_ns = jvm.operations[0].end_ns += 4 * MS; /* The JVM's thread lost its core. */
    read_jvm(false);
    assert_int_equal(found_count, 1);
    assert_int_equal(ledger.unresolved_count, 1);
}

static void the_history_keeps_a_long_pause_and_the_latest_among_many(void **state)
{
    pause_history_add(&(struct pause){.start_ns = 0, .duration_ns = 50 * MS});
    for (int64_t i = 100; i < 5000; i++)
        pause_history_add(&(struct pause){.start_ns = i * MS, .duration_ns = 10000 - i});
    struct pause out[2];
    assert_int_equal(pauses_overlapping(49 * MS, 60 * MS, 2, out), 1);
    assert_int_equal(pauses_overlapping(50 * MS, 60 * MS, 2, out), 0);
    assert_int_equal(pauses_overlapping(4990 * MS, 5000 * MS, 2, out), 2);
    assert_int_equal(out[0].start_ns, 4990 * MS);
    assert_int_equal(out[1].start_ns, 4991 * MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_pause_is_one_real_safepoint_and_the_rest_are_counted),
        cmocka_unit_test(a_reading_before_the_end_is_counted_waits_for_the_next),
        cmocka_unit_test(a_safepoint_that_its_neighbours_times_hide_is_counted),
        cmocka_unit_test(the_history_keeps_a_long_pause_and_the_latest_among_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
