/* One thread's calls of one timed method, whose samples all have the same stack. */
#include "profilers/calls/matching.h"
#include "profilers/calls/spans.h"
#include "profilers/methods/selection.h"
#include "support/status.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    THREAD = 7
};

static uint64_t dropped;
static uint64_t settled;

uint32_t selection_count(void)
{
    return 1;
}

const struct timed_method *selection_method(uint32_t id)
{
    static struct method_family family = {.class_name = "Shop", .name = "sell"};
    static const struct timed_method method = {.family = &family};
    return &method;
}

void status_dropped(const char *what, uint64_t count)
{
    dropped += count;
}

static void add_up(struct record_sink *sink, struct record record)
{
    for (size_t i = 0; i < record.block->samples.count; i++)
        settled += jp_block_sample(record.block, i)->weight;
    json_decref(record.fields);
}

/* An empty span is no call. */
static void take_call(int64_t start_ns, int64_t end_ns, int64_t taken_ns)
{
    const struct ended_call call = {.java_id = THREAD, .start_ns = start_ns, .end_ns = end_ns};
    spans_renew(&call, end_ns > start_ns, taken_ns);
}

/* Each sample weighs 1. Returns the weight that has gone to calls. */
static uint64_t drain(const int64_t *times, size_t count)
{
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &jp_kinds[JP_KIND_CPU]);
    const uint32_t frame = jp_block_add_frame(&block, "Shop.sell", JP_FRAME_JAVA);
    const struct jp_sample sample = {jp_block_add_node(&block, JP_BLOCK_ROOT, frame, 0),
                                     jp_block_add_labels(&block, NULL, 0), 1, 1};
    struct call_sample samples[4];
    for (size_t i = 0; i < count; i++)
        samples[i] = (struct call_sample){sample, {.java_id = THREAD, .nanos = times[i]}};
    settled = 0;
    span_matcher.match(JP_KIND_CPU, &block, samples, count, &(struct record_sink){add_up});
    return settled;
}

static int start_anew(void **state)
{
    take_call(0, 0, 0);
    take_call(0, 0, 0);
    matching_limit(0);
    matching_limit(1 << 20);
    dropped = 0;
    return 0;
}

static void a_call_that_ends_during_a_drain_keeps_its_samples_from_the_next(void **state)
{
    take_call(0, 0, 100);
    assert_int_equal(drain((int64_t[]){20, 50, 90, 110}, 4), 0);
    take_call(10, 105, 200);
    assert_int_equal(drain(NULL, 0), 3);
    take_call(106, 250, 300);
    assert_int_equal(drain(NULL, 0), 1);
}

static void samples_count_as_lost_only_once_a_call_may_lack_them(void **state)
{
    take_call(0, 0, 100);
    drain((int64_t[]){20, 50}, 2);
    matching_limit(-1); /* No room, but what is carried is not dropped at once. */
    take_call(0, 0, 200);
    drain(NULL, 0);
    take_call(210, 220, 300);
    drain(NULL, 0);
    assert_int_equal(dropped, 0);

    take_call(10, 310, 400);
    assert_int_equal(drain(NULL, 0), 0);
    assert_int_equal(dropped, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_call_that_ends_during_a_drain_keeps_its_samples_from_the_next,
                               start_anew),
        cmocka_unit_test_setup(samples_count_as_lost_only_once_a_call_may_lack_them, start_anew),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
