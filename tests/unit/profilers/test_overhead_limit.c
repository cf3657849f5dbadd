#include "profilers/overhead_limit.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define LIMIT 0.02

/* The costs are those at full rates. Returns what the last second cost. */
static double run(struct thinning *thinning, int seconds, struct overhead full)
{
    double total = 0;
    for (; seconds > 0; seconds--) {
        struct overhead overhead = {.seconds = 1, .limit = LIMIT, .other = full.other};
        total = full.other;
        for (int i = 0; i < JP_KIND_COUNT; i++) {
            overhead.kinds[i] = full.kinds[i] / (1 << thinning->halvings[i]);
            total += overhead.kinds[i];
        }
        overhead_limit_step(thinning, overhead);
    }
    return total;
}

static void assert_halvings(const struct thinning *thinning, int cpu, int wall, int alloc)
{
    assert_int_equal(thinning->halvings[JP_KIND_CPU], cpu);
    assert_int_equal(thinning->halvings[JP_KIND_WALL], wall);
    assert_int_equal(thinning->halvings[JP_KIND_ALLOC], alloc);
}

static void a_burst_thins_nothing(void **state)
{
    struct thinning thinning = {0};
    for (int window = 0; window < 30; window++) {
        run(&thinning, 1, (struct overhead){.kinds = {0.008}, .other = 0.1});
        run(&thinning, 9, (struct overhead){.kinds = {0.008}});
        assert_halvings(&thinning, 0, 0, 0);
    }
}

static void only_the_costly_kind_is_thinned_and_it_recovers(void **state)
{
    struct thinning thinning = {0};
    const struct overhead surge = {.kinds = {0.002, 0.002, [JP_KIND_ALLOC] = 0.2}, .other = 0.001};
    assert_true(run(&thinning, 3, surge) < LIMIT);
    for (int second = 0; second < 100; second++) {
        run(&thinning, 1, surge);
        assert_halvings(&thinning, 0, 0, 4);
    }
    run(&thinning, 7,
        (struct overhead){.kinds = {0.002, 0.002, [JP_KIND_ALLOC] = 0.001}, .other = 0.001});
    assert_halvings(&thinning, 0, 0, 0);
}

static void a_slight_excess_is_thinned_in_the_end(void **state)
{
    struct thinning thinning = {0};
    assert_true(run(&thinning, 60, (struct overhead){.kinds = {0.015, 0.01}}) < LIMIT);
    assert_halvings(&thinning, 1, 0, 0);
}

static void thinning_stops_where_it_cannot_help(void **state)
{
    struct thinning thinning = {0};
    run(&thinning, 100,
        (struct overhead){.kinds = {0.002, 0.008, [JP_KIND_ALLOC] = 0.9}, .other = 0.05});
    assert_halvings(&thinning, 0, 1, 6);
    run(&thinning, 20, (struct overhead){.other = 0.05});
    assert_halvings(&thinning, 0, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_burst_thins_nothing),
        cmocka_unit_test(only_the_costly_kind_is_thinned_and_it_recovers),
        cmocka_unit_test(a_slight_excess_is_thinned_in_the_end),
        cmocka_unit_test(thinning_stops_where_it_cannot_help),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
