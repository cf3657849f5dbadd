#include "calls/tally.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>

#include <cmocka.h>

enum {
    THREADS = 8,
    CALLS = 50000,
    ROOM_FOR_THREE_CELLS = 3 * 4096
};

static struct tally take(uint32_t id)
{
    struct tally tally = tally_take(id, INT64_MAX, false);
    assert_int_equal(jp_histogram_count(&tally.histogram), tally.durations.count);
    jp_histogram_free(&tally.histogram);
    return tally;
}

static void a_hot_methods_extremes_start_afresh(void **state)
{
    for (int64_t nanos = 1; nanos <= CALLS; nanos++)
        tally_add(0, 0, nanos % 2 ? 1 : 1000000, false);
    assert_int_equal(take(0).durations.count, CALLS);

    tally_add(0, 0, 500, true);
    const struct tally next = take(0);
    assert_memory_equal(&next.durations, (&(struct durations){1, 500, 500, 500}),
                        sizeof(next.durations));
    assert_int_equal(next.thrown, 1);
    assert_int_equal(take(0).durations.count, 0);
}

static atomic_int finished;

static void *add_calls(void *lane)
{
    for (int i = 0; i < CALLS; i++)
        tally_add(1, *(uint32_t *)lane, 7, false);
    finished++;
    return NULL;
}

static void every_call_is_taken_whole_and_once_when_cells_run_out(void **state)
{
    pthread_t threads[THREADS];
    uint32_t lanes[THREADS];
    for (uint32_t i = 0; i < THREADS; i++) {
        lanes[i] = i;
        assert_int_equal(pthread_create(&threads[i], NULL, add_calls, &lanes[i]), 0);
    }
    int64_t total = 0;
    for (bool last = false; !last;) {
        last = finished == THREADS;
        const struct durations window = take(1).durations;
        assert_int_equal(window.sum_ns, window.count * 7);
        total += window.count;
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(total, THREADS * CALLS);
}

static int set_up(void **state)
{
    return tally_init(ROOM_FOR_THREE_CELLS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hot_methods_extremes_start_afresh),
        cmocka_unit_test(every_call_is_taken_whole_and_once_when_cells_run_out),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
