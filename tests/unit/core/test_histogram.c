#include "jvmpulse/formats/histogram_json.h"

#include "jvmpulse/util.h"

#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define AUTO_HISTOGRAM __attribute__((cleanup(jp_histogram_free))) struct jp_histogram

static int parse(const char *text, struct jp_histogram *out, const char **error)
{
    json_auto_t *json = json_loads(text, 0, NULL);
    assert_non_null(json);
    return jp_histogram_from_json(json, out, error);
}

static void buckets_include_their_upper_bound(void **state)
{
    assert_int_equal(jp_histogram_index(1), -1);
    assert_int_equal(jp_histogram_index(1024), 79);
    assert_int_equal(jp_histogram_index(1025), 80);
    assert_int_equal(jp_histogram_index(1116), 80); /* 2^(81/8) is 1116.68. */
    assert_int_equal(jp_histogram_index(1117), 81);
    assert_int_equal(jp_histogram_index(INT64_MAX), 503);
}

static void quantiles_are_within_five_percent(void **state)
{
    AUTO_HISTOGRAM histogram = {0};
    assert_true(jp_histogram_quantile(&histogram, 0.5) == 0);
    for (int64_t rank = 100; rank > 0; rank--)
        assert_int_equal(jp_histogram_record(&histogram, rank * rank * rank), 0);
    for (int rank = 1; rank <= 100; rank++)
        assert_true(fabs(jp_histogram_quantile(&histogram, rank / 100.0) / pow(rank, 3) - 1) <
                    0.05);
}

static void merging_takes_the_coarser_scale(void **state)
{
    AUTO_HISTOGRAM fine = {0};
    AUTO_HISTOGRAM coarse = {0};
    const char *error = NULL;
    assert_int_equal(parse("{\"scale\":1,\"zeroCount\":1,\"offset\":-1,\"bucketCounts\":[1,2,3,4]}",
                           &fine, &error),
                     0);
    assert_int_equal(parse("{\"scale\":0,\"zeroCount\":2,\"offset\":1,\"bucketCounts\":[10,0,7]}",
                           &coarse, &error),
                     0);
    assert_int_equal(jp_histogram_merge(&fine, &coarse), 0);
    json_auto_t *merged = jp_histogram_to_json(&fine);
    JP_AUTO_FREE char *text = json_dumps(merged, JSON_COMPACT);
    assert_string_equal(
        text, "{\"scale\":0,\"zeroCount\":3,\"offset\":-1,\"bucketCounts\":[1,5,14,0,7]}");
}

static void a_wide_range_lowers_the_scale(void **state)
{
    AUTO_HISTOGRAM low = {0};
    const char *error = NULL;
    assert_int_equal(
        parse("{\"scale\":20,\"zeroCount\":0,\"offset\":0,\"bucketCounts\":[1]}", &low, &error), 0);
    const struct jp_histogram high = {20, 60 << 20, 1, 0, (uint64_t[]){1}};
    assert_int_equal(jp_histogram_merge(&low, &high), 0);
    assert_int_equal(low.scale, 3);
    assert_int_equal(low.length, 481);
    assert_int_equal(jp_histogram_count(&low), 2);
}

static void a_fault_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"[]", "object"},
        {"{\"scale\":21,\"zeroCount\":0,\"offset\":0,\"bucketCounts\":[]}", "scale"},
        {"{\"scale\":3,\"zeroCount\":-1,\"offset\":0,\"bucketCounts\":[]}", "zeroCount"},
        {"{\"scale\":3,\"zeroCount\":0,\"offset\":512,\"bucketCounts\":[1]}", "offset"},
        {"{\"scale\":3,\"zeroCount\":0,\"offset\":0,\"bucketCounts\":[1.5]}", "bucketCounts"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        struct jp_histogram histogram;
        const char *error = NULL;
        assert_int_equal(parse(cases[i][0], &histogram, &error), -EINVAL);
        assert_non_null(strstr(error, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buckets_include_their_upper_bound),
        cmocka_unit_test(quantiles_are_within_five_percent),
        cmocka_unit_test(merging_takes_the_coarser_scale),
        cmocka_unit_test(a_wide_range_lowers_the_scale),
        cmocka_unit_test(a_fault_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
