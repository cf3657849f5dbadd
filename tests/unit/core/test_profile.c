#include "jvmpulse/call_tree.h"
#include "jvmpulse/profile_decode.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static json_t *encode_example(void)
{
    struct jp_profile *profile = jp_profile_create();
    const struct jp_label label = {"thread", "bad\xff"};
    for (int repeat = 0; repeat < 2; repeat++) {
        const uint32_t outer = jp_profile_frame(profile, "A.main", JP_FRAME_JAVA);
        const uint32_t inner = jp_profile_frame(profile, "read", JP_FRAME_NATIVE);
        const uint32_t caller = jp_profile_node(profile, JP_PROFILE_ROOT, outer, 7);
        const uint32_t leaf = jp_profile_node(profile, caller, inner, 0);
        jp_profile_add(profile, leaf, jp_profile_label_set(profile, &label, 1), 50, 1);
        jp_profile_add(profile, caller, jp_profile_label_set(profile, NULL, 0), 4, 3);
    }
    json_t *record = json_object();
    assert_int_equal(jp_profile_encode(profile, record), 0);
    jp_profile_destroy(profile);
    return record;
}

static void equal_entries_merge_and_read_back(void **state)
{
    json_auto_t *record = encode_example();
    JP_AUTO_FREE char *text = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
    assert_string_equal(text,
                        "{\"encoding\":1,\"frames\":[\"A.main\",\"read\"],"
                        "\"frameTypes\":\"jn\",\"labelSets\":[{\"thread\":\"bad\\uFFFD\"},{}],"
                        "\"nodes\":\"1 0 7 1 1 0\",\"samples\":\"2 0 100 2 1 1 8 6\"}");
    struct jp_decoded_profile decoded;
    struct jp_error error;
    assert_int_equal(jp_profile_decode(record, &decoded, &error), 0);
    assert_int_equal(decoded.node_count, 3);
    assert_int_equal(decoded.nodes[2].parent, 1);
    assert_int_equal(decoded.sample_count, 2);
    assert_int_equal(decoded.samples[0].weight, 100);
    jp_decoded_profile_free(&decoded);
}

static void damaged_profiles_are_refused(void **state)
{
    static const char *const damage[][2] = {
        {"nodes", "0 0 7 1 1 0"}, {"nodes", "2 0 7 1 1 0"},
        {"nodes", "1 2 7 1 1 0"}, {"nodes", "1 0 7 1 1"},
        {"samples", "3 0 1 1"},   {"samples", "1 2 1 1"},
        {"samples", "1 0 -1 1"},  {"samples", "1 0 9223372036854775808 1"},
        {"frameTypes", "j"},      {"labelSets", "x"},
    };
    for (size_t i = 0; i < JP_COUNT(damage); i++) {
        json_auto_t *record = encode_example();
        json_object_set_new(record, damage[i][0], json_string(damage[i][1]));
        struct jp_decoded_profile decoded;
        struct jp_error error;
        assert_int_equal(jp_profile_decode(record, &decoded, &error), -EINVAL);
        jp_decoded_profile_free(&decoded);
    }
}

static void a_tree_may_be_a_million_frames_deep(void **state)
{
    const uint32_t depth = 1000000;
    struct jp_call_tree tree;
    assert_int_equal(jp_call_tree_init(&tree), 0);
    const uint32_t frame = jp_call_tree_frame(&tree, "A.recurse", JP_FRAME_JAVA);
    for (uint32_t node = JP_CALL_ROOT, i = 0; i < depth; i++) {
        node = jp_call_tree_child(&tree, node, frame);
        jp_call_tree_add(&tree, node, 2);
    }
    assert_int_equal(jp_call_tree_link(&tree, 0), 0);
    assert_int_equal(jp_call_tree_node(&tree, JP_CALL_ROOT)->total, 2 * depth);
    uint32_t steps = 0;
    for (struct jp_call_walk walk = {0}; jp_call_tree_step(&tree, &walk);)
        steps++;
    assert_int_equal(steps, 2 * (depth + 1));
    jp_call_tree_free(&tree);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_entries_merge_and_read_back),
        cmocka_unit_test(damaged_profiles_are_refused),
        cmocka_unit_test(a_tree_may_be_a_million_frames_deep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
