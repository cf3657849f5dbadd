#include "calls/slow_list.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    CALLS = 5000
};

static struct ended_call calls[CALLS];
static struct slow_list taken;

static int64_t length(const struct ended_call *call)
{
    return call->end_ns - call->start_ns;
}

static int slowest_first(const void *a, const void *b)
{
    return JP_COMPARE(length(b), length(a));
}

/* No two calls are equally long. Those of method 0 are the longest, and some are too short. */
static void offer(uint32_t names, unsigned seed)
{
    for (int i = 0; i < CALLS; i++) {
        const uint32_t method = (uint32_t)rand_r(&seed) % names;
        const int64_t micros = rand_r(&seed) % (method ? 3000 : 300000);
        calls[i] = (struct ended_call){.method = method, .end_ns = micros * CALLS + i};
        if (slow_list_wants(&calls[i]))
            slow_list_add(&(struct slow_call){.call = calls[i]});
    }
    slow_list_take(&taken);
    qsort(calls, CALLS, sizeof(*calls), slowest_first);
}

static void the_list_is_what_sorting_all_calls_gives(void **state)
{
    for (uint32_t names = 1; names < 60; names++) {
        offer(names, names);
        size_t listed = 0;
        int64_t omitted = 0;
        int slower[60] = {0};
        for (int i = 0; i < CALLS && length(&calls[i]) >= SLOW_LEAST_NS; i++) {
            const bool leads_its_name = slower[calls[i].method]++ < SLOW_PER_NAME;
            if (listed < SLOW_MAX && (i < SLOW_OVERALL || leads_its_name))
                assert_int_equal(length(&taken.calls[listed++].call), length(&calls[i]));
            else
                omitted = JP_MAX(omitted, length(&calls[i]));
        }
        assert_int_equal(taken.count, listed);
        assert_int_equal(taken.longest_omitted_ns, omitted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_list_is_what_sorting_all_calls_gives)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
