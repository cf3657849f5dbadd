#include "jvmpulse/formats/record.h"
#include "jvmpulse/model/call_tree.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#define HEAD                                                                                \
    "{\"type\":\"Profile\",\"schema\":1,\"epochMillis\":1,\"processUuid\":\"p\",\"seq\":0," \
    "\"host\":\"h\",\"service\":\"s\","

static void add_example(struct jp_block *block)
{
    const struct jp_label label = {"thread", "bad\xff"};
    const uint32_t outer = jp_block_add_frame(block, "A.main", JP_FRAME_JAVA);
    const uint32_t inner = jp_block_add_frame(block, "read", JP_FRAME_NATIVE);
    const uint32_t caller = jp_block_add_node(block, JP_BLOCK_ROOT, outer, 7);
    const uint32_t leaf = jp_block_add_node(block, caller, inner, 0);
    jp_block_add_sample(block,
                        (struct jp_sample){leaf, jp_block_add_labels(block, &label, 1), 50, 1});
    jp_block_add_sample(block,
                        (struct jp_sample){caller, jp_block_add_labels(block, NULL, 0), 4, 3});
}

static void assert_columns(const struct jp_block *block, const char *expected)
{
    json_auto_t *json = json_object();
    assert_int_equal(jp_block_write_columns(block, json), 0);
    JP_AUTO_FREE char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);
    assert_string_equal(text, expected);
}

static json_t *encode_example(void)
{
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &jp_kinds[JP_KIND_CPU]);
    add_example(&block);
    add_example(&block);
    json_t *json = json_loads(HEAD "\"run\":\"r\"}", 0, NULL);
    assert_int_equal(jp_block_write_header(&block, json), 0);
    assert_int_equal(jp_block_write_columns(&block, json), 0);
    return json;
}

/* The copy has no NUL after it, so that a sanitizer sees a read past its end. */
static int parse(const char *line, size_t size, struct jp_record *record)
{
    JP_AUTO_FREE char *copy = memcpy(malloc(size), line, size);
    return jp_record_parse(copy, size, record, &(struct jp_error){0});
}

static int parse_json(const json_t *json, struct jp_record *record)
{
    JP_AUTO_FREE char *line = json_dumps(json, JSON_COMPACT);
    return parse(line, strlen(line), record);
}

static void equal_entries_merge_and_read_back(void **state)
{
    json_auto_t *json = encode_example();
    JP_AUTO_RECORD struct jp_record record;
    assert_int_equal(parse_json(json, &record), 0);
    assert_int_equal(jp_record_decode(&record, JP_COLUMNS_ALL, &(struct jp_error){0}), 0);
    assert_columns(record.block,
                   "{\"encoding\":1,\"frames\":[\"A.main\",\"read\"],"
                   "\"frameTypes\":\"jn\",\"labelSets\":[{\"thread\":\"bad\\uFFFD\"},{}],"
                   "\"nodes\":\"1 0 7 1 1 0\",\"samples\":\"2 0 100 2 1 1 8 6\"}");
    assert_int_equal(jp_block_node(record.block, 2)->parent, 1);
    assert_int_equal(jp_block_sample(record.block, 0)->weight, 100);
}

static void totals_are_read_without_stacks(void **state)
{
    json_auto_t *json = encode_example();
    json_object_set_new(json, "nodes", json_string("damaged"));
    JP_AUTO_RECORD struct jp_record record;
    struct jp_error error;
    assert_int_equal(parse_json(json, &record), 0);
    assert_int_equal(jp_record_decode(&record, JP_COLUMNS_TOTALS, &error), 0);
    assert_int_equal(jp_block_totals(record.block, 0)->weight, 100);
    assert_int_equal(jp_block_totals(record.block, 1)->count, 6);
    assert_int_equal(jp_record_decode(&record, JP_COLUMNS_ALL, &error), -EINVAL);
}

static void damaged_profiles_are_refused(void **state)
{
    static const char *const damage[][2] = {
        {"nodes", "0 0 7 1 1 0"}, {"nodes", "2 0 7 1 1 0"},
        {"nodes", "1 2 7 1 1 0"}, {"nodes", "1 0 7 1 1"},
        {"samples", "3 0 1 1"},   {"samples", "1 2 1 1"},
        {"samples", "1 0 -1 1"},  {"samples", "1 0 9223372036854775808 1"},
        {"frameTypes", "j"},      {"labelSets", "x"},
        {"frames", "x"},
    };
    for (size_t i = 0; i < JP_COUNT(damage); i++) {
        json_auto_t *json = encode_example();
        json_object_set_new(json, damage[i][0], json_string(damage[i][1]));
        JP_AUTO_RECORD struct jp_record record;
        assert_int_equal(parse_json(json, &record), 0);
        assert_int_equal(jp_record_validate(&record, &(struct jp_error){0}), -EINVAL);
    }
}

/* Returns whether the line was taken. */
static bool assert_taken_only_as_jansson_reads_it(const char *line, size_t size)
{
    JP_AUTO_RECORD struct jp_record record;
    struct jp_error error;
    if (parse(line, size, &record) != 0 || jp_record_validate(&record, &error) != 0)
        return false;
    json_auto_t *ours = NULL;
    json_auto_t *theirs = json_loadb(line, size, 0, NULL);
    assert_int_equal(jp_record_to_json(&record, &ours, &error), 0);
    assert_non_null(theirs);
    /* Numbers are written anew, without leading zeros. */
    json_object_set(theirs, "nodes", json_object_get(ours, "nodes"));
    json_object_set(theirs, "samples", json_object_get(ours, "samples"));
    assert_true(json_equal(ours, theirs));
    return true;
}

static void bulk_fields_are_read_as_json(void **state)
{
    char line[] =
        HEAD "\"samples\" : \"1 0 5 1\" , \"other\":{\"nodes\":[\"x\"]},\"kind\":\"cpu\","
             "\"frames\":[ \"a long plain name\" ,\t\"\\u00e9\\\"]\",\"caf\xC3\xA9\\\\\"],"
             "\"frameTypes\":\"jjj\",\"labelSets\":[{}],\"encoding\":1,\"nodes\":\"1 \\u0032 0\"}";
    const size_t size = strlen(line);
    assert_true(assert_taken_only_as_jansson_reads_it(line, size));
    for (size_t at = 0; at < size; at++) {
        assert_false(at > 0 && assert_taken_only_as_jansson_reads_it(line, at));
        const char original = line[at];
        for (int byte = 0; byte < 256; byte++) {
            line[at] = (char)byte;
            assert_taken_only_as_jansson_reads_it(line, size);
        }
        line[at] = original;
    }
}

static void a_newer_kind_brings_its_unit_and_whether_it_adds_up(void **state)
{
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, &(struct jp_kind){.name = "handles", .unit = "count", .is_level = true});
    json_auto_t *json = encode_example();
    assert_int_equal(jp_block_write_header(&block, json), 0);
    JP_AUTO_RECORD struct jp_record record;
    assert_int_equal(parse_json(json, &record), 0);
    assert_string_equal(record.block->kind.unit, "count");
    assert_true(record.block->kind.is_level);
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

/* A field that a row leaves out is zero, which the compiler accepts and no reader expects. */
static void every_kind_is_declared_in_full(void **state)
{
    for (const struct jp_kind *kind = jp_kinds; kind < jp_kinds + JP_KIND_COUNT; kind++) {
        const char *const texts[] = {kind->name,
                                     kind->unit,
                                     kind->title,
                                     kind->measure,
                                     kind->meaning,
                                     kind->when_empty,
                                     kind->why_empty,
                                     kind->pprof.period.type,
                                     kind->pprof.samples[0].type,
                                     kind->pyroscope_name,
                                     kind->pyroscope.period.type,
                                     kind->pyroscope.samples[0].type};
        for (size_t i = 0; i < JP_COUNT(texts); i++)
            assert_non_null(texts[i]);
        assert_ptr_equal(jp_kind_find(kind->name), kind);
        assert_true(kind->typical_weight > 0);
        assert_true(kind->notable_weight >= kind->typical_weight);
    }
}

/* Returns the weight of the one sample, or the failure. */
static int64_t read_weight(const char *weight)
{
    JP_AUTO_BUFFER struct jp_buffer line = {0};
    jp_buffer_printf(&line,
                     "{\"type\":\"Profile\",\"schema\":1,\"epochMillis\":1,\"processUuid\":\"p\","
                     "\"seq\":0,\"host\":\"\",\"service\":\"\",\"encoding\":1,\"labelSets\":[{}],"
                     "\"nodes\":\"\",\"samples\":\"0 0 %s 1\"}",
                     weight);
    JP_AUTO_RECORD struct jp_record record = {0};
    struct jp_error error;
    assert_int_equal(jp_record_parse(line.data, line.size, &record, &error), 0);
    const int result = jp_record_decode(&record, JP_COLUMNS_TOTALS, &error);
    return result != 0 ? result : (int64_t)jp_block_totals(record.block, 0)->weight;
}

static void test_numbers_of_every_length_are_read_and_nothing_else(void **state)
{
    char digits[] = "9081726354453627189";
    for (int64_t number = INT64_C(9081726354453627189); number > 0; number /= 10) {
        assert_int_equal(read_weight(digits), number);
        digits[strlen(digits) - 1] = '\0';
    }
    assert_int_equal(read_weight("007"), 7);
    assert_int_equal(read_weight("9223372036854775807"), INT64_MAX);
    const char *const wrong[] = {
        "", "-1", "1/", "1:", "1\xC2\xB2", "1  2", "12345678x", "9223372036854775808"};
    for (size_t i = 0; i < JP_COUNT(wrong); i++)
        assert_int_equal(read_weight(wrong[i]), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_entries_merge_and_read_back),
        cmocka_unit_test(totals_are_read_without_stacks),
        cmocka_unit_test(bulk_fields_are_read_as_json),
        cmocka_unit_test(a_newer_kind_brings_its_unit_and_whether_it_adds_up),
        cmocka_unit_test(every_kind_is_declared_in_full),
        cmocka_unit_test(damaged_profiles_are_refused),
        cmocka_unit_test(a_tree_may_be_a_million_frames_deep),
        cmocka_unit_test(test_numbers_of_every_length_are_read_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
