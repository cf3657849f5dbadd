#include "ship/batch.h"
#include "support/cost.h"
#include "support/status.h"

#include <string.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

static struct queue queue;

static void enqueue(const struct batch *batch)
{
    queue_push(&queue, batch_copy(batch));
}

static struct batcher batcher = {.deliver = enqueue};

static void add(const char *type, int padding)
{
    json_auto_t *record =
        json_pack("{ss so}", "type", type, "pad", json_sprintf("%*s", padding, ""));
    batcher_add(&batcher, &(struct record){.type = type, .fields = record});
}

static void add_window(const char *type)
{
    add(type, 1);
    add("Profile", 100000);
    batcher_flush(&batcher);
}

static json_int_t dropped(const char *what)
{
    json_auto_t *status = json_object();
    status_describe(status);
    return json_integer_value(json_object_get(json_object_get(status, "dropped"), what));
}

static bool next_holds(const char *text)
{
    struct batch *batch = queue_pop(&queue);
    JP_AUTO_BUFFER struct jp_buffer lines = {0};
    assert_int_equal(batch_inflate(batch, &lines), 0);
    assert_in_range(lines.size, 1, BATCH_MAX_TEXT);
    batch_destroy(batch);
    return strstr(lines.data, text) != NULL;
}

static void a_large_window_is_split(void **state)
{
    queue = (struct queue){.limit = SIZE_MAX};
    for (int i = 0; i < 7; i++)
        add("Profile", 1 << 20);
    batcher_flush(&batcher);
    assert_int_equal(queue.records, 7);
    for (int i = 0; i < 3; i++)
        assert_true(next_holds("Profile"));
    assert_null(queue.head);
}

static void the_oldest_profile_goes_first(void **state)
{
    queue = (struct queue){.limit = SIZE_MAX};
    add_window("IO");
    queue.limit = queue.bytes * 2 - 1;
    add_window("IO");
    assert_int_equal(dropped("profiles"), 1);
    assert_false(next_holds("Profile"));
    assert_true(next_holds("Profile"));
}

static void a_long_outage_keeps_process_info_and_counts_the_rest(void **state)
{
    const json_int_t before = dropped("records");
    queue = (struct queue){.limit = 4096};
    for (int i = 0; i < 100; i++) {
        add_window(i == 0 ? "ProcessInfo" : "IO");
        assert_in_range(cost_memory(), 1, queue.limit);
    }
    assert_int_equal(dropped("records") - before + (json_int_t)queue.records, 200);
    assert_true(next_holds("ProcessInfo"));
    while (queue.head)
        assert_true(next_holds("IO"));
    assert_int_equal(cost_memory(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_window_is_split),
        cmocka_unit_test(the_oldest_profile_goes_first),
        cmocka_unit_test(a_long_outage_keeps_process_info_and_counts_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
