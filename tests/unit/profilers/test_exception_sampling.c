#include "profilers/exception_sampling.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

struct tally {
    uint64_t weight;
    uint64_t samples;
};

static void make(struct tally *tally, uint64_t site, uint64_t stack, uint64_t thinning)
{
    static uint64_t object;
    const uint64_t spread = UINT64_C(0x9e3779b97f4a7c15);
    const uint64_t address = (object++ % 5000) * 712;
    const uint64_t count = exception_sampling_admit(site * spread, address, thinning);
    const uint64_t weight =
        count ? exception_sampling_weigh(site * spread, stack * spread, count, thinning) : 0;
    tally->weight += weight;
    tally->samples += weight > 0;
}

static void a_total_is_close_at_every_moment_however_thinned(void **state)
{
    for (uint64_t thinning = 1; thinning <= 64; thinning *= 8) {
        struct tally storm = {0};
        exception_sampling_reset();
        for (uint64_t count = 1; count <= 1000000; count++) {
            make(&storm, 1, 1, thinning);
            const uint64_t error = count / (thinning == 1 ? 30 : 12);
            assert_in_range(storm.weight, count - error, count + error);
        }
        assert_in_range(storm.samples, 200, 1100);
    }
}

static void ever_new_stacks_are_thinned_but_not_a_rare_site_beside_them(void **state)
{
    for (uint64_t thinning = 1; thinning <= 64; thinning *= 64) {
        struct tally storm = {0};
        struct tally rare = {0};
        exception_sampling_reset();
        for (uint64_t i = 0; i < 1000000; i++) {
            make(&storm, 1, 2 + i, thinning);
            if (i % 50000 == 49999)
                make(&rare, 2, 1, thinning);
        }
        assert_in_range(storm.weight, 930000, 1070000);
        assert_in_range(storm.samples, 200, 7000);
        assert_int_equal(rare.weight, 20);
    }
}

/* Always taking a group's first or last would charge one of two threads that take turns. */
static void turns_at_one_stack_share_its_weight(void **state)
{
    struct tally turns[2] = {0};
    for (int window = 0; window < 20; window++) {
        exception_sampling_reset();
        for (int i = 0; i < 10000; i++)
            make(&turns[i % 2], 1, 1, 1);
    }
    assert_in_range(turns[0].weight, 95000, 105000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_total_is_close_at_every_moment_however_thinned),
        cmocka_unit_test(ever_new_stacks_are_thinned_but_not_a_rare_site_beside_them),
        cmocka_unit_test(turns_at_one_stack_share_its_weight),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
