#include "support/chance.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define WEIGHT UINT64_C(1000)
#define LEAST (64 * WEIGHT)
/* Independent draws would keep 64 of these, give or take 8. */
#define RUN 4096
#define MOST_SITES 8

static void assert_run_is_true(uint64_t total)
{
    assert_in_range(total, RUN * WEIGHT - 4 * LEAST, RUN * WEIGHT + 4 * LEAST);
}

static void a_heavy_sample_is_kept_as_it_is(void **state)
{
    _Atomic uint64_t draws = 0;
    assert_int_equal(chance_thin(&draws, LEAST + 1, LEAST), LEAST + 1);
    assert_int_equal(chance_thin(&draws, WEIGHT, 0), WEIGHT);
}

static void sites_that_take_turns_each_keep_their_weight(void **state)
{
    _Atomic uint64_t draws = 0;
    for (int sites = 1; sites <= MOST_SITES; sites++) {
        uint64_t totals[MOST_SITES] = {0};
        for (int i = 0; i < RUN * sites; i++)
            totals[i % sites] += chance_thin(&draws, WEIGHT, LEAST);
        for (int i = 0; i < sites; i++)
            assert_run_is_true(totals[i]);
    }
}

static void thinning_the_same_samples_again_keeps_their_weight(void **state)
{
    _Atomic uint64_t draws = 0;
    uint64_t weights[RUN];
    for (int i = 0; i < RUN; i++)
        weights[i] = WEIGHT;
    for (uint64_t least = WEIGHT; least <= LEAST; least += least / 4) {
        uint64_t total = 0;
        for (int i = 0; i < RUN; i++) {
            if (weights[i])
                weights[i] = chance_thin(&draws, weights[i], least);
            total += weights[i];
        }
        assert_run_is_true(total);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_heavy_sample_is_kept_as_it_is),
        cmocka_unit_test(sites_that_take_turns_each_keep_their_weight),
        cmocka_unit_test(thinning_the_same_samples_again_keeps_their_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
