#include "store/packed_format.h"
#include "store/packing.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The example in packed_format.h: main;read, and main;parse;read. */
#define EXAMPLE                                                        \
    "\"frames\":[\"main\",\"read\",\"parse\"],\"frameTypes\":\"jnj\"," \
    "\"nodes\":\"1 0 10 1 1 3 2 2 7 1 1 3\",\"samples\":\"4 0 21 2 2 1 9 1\""

struct fixture {
    struct packer *packer;
    struct unpacker *unpacker;
    struct jp_record record;
    struct packed_profile packed;
    struct jp_error error;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
    fixture->packer = packer_create(64 << 10);
    fixture->unpacker = unpacker_create();
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    packer_free(fixture->packer);
    unpacker_free(fixture->unpacker);
    jp_record_free(&fixture->record);
    free(fixture);
    return 0;
}

static void pack(struct fixture *fixture, const char *service, int64_t age_millis, const char *bulk)
{
    JP_AUTO_BUFFER struct jp_buffer line = {0};
    jp_buffer_printf(&line,
                     "{\"type\":\"Profile\",\"schema\":1,\"epochMillis\":1,\"processUuid\":\"p\","
                     "\"seq\":0,\"host\":\"box\",\"service\":\"%s\",\"kind\":\"cpu\",\"period\":10,"
                     "\"encoding\":1,\"labelSets\":[{},{\"thread\":\"main\"}],%s}",
                     service, bulk);
    jp_record_free(&fixture->record);
    assert_int_equal(jp_record_parse(line.data, line.size, &fixture->record, &fixture->error), 0);
    assert_int_equal(packer_pack(fixture->packer, &fixture->record, age_millis, &fixture->packed,
                                 &fixture->error),
                     0);
}

static struct jp_record unpack(struct fixture *fixture)
{
    const struct packed_profile *packed = &fixture->packed;
    struct call_dictionary *dictionary = unpacker_dictionary(fixture->unpacker, packed->dictionary);
    if (packed->part.size > 0)
        assert_int_equal(call_dictionary_add(dictionary, packed->part, &fixture->error), 0);
    assert_int_equal(call_dictionary_parts(dictionary), packed->parts);
    struct jp_record record;
    assert_int_equal(
        unpack_profile(packed->head, packed->stacks, dictionary, &record, &fixture->error), 0);
    return record;
}

static void assert_equal_records(const struct jp_record *first, const struct jp_record *second)
{
    json_auto_t *a = NULL;
    json_auto_t *b = NULL;
    struct jp_error error;
    assert_int_equal(jp_record_to_json(first, &a, &error), 0);
    assert_int_equal(jp_record_to_json(second, &b, &error), 0);
    assert_true(json_equal(a, b));
    assert_memory_equal(first->block->totals.data, second->block->totals.data,
                        first->block->totals.size);
}

static void decompress(struct jp_span packed, size_t count, struct jp_buffer *out)
{
    struct column columns[STACKS_COLUMNS];
    assert_int_equal(columns_open(packed, out, columns, count), 0);
    out->size = (size_t)((const char *)columns[count - 1].end - out->data);
}

static void test_the_stored_bytes_stay_as_they_are(void **state)
{
    struct fixture *fixture = *state;
    pack(fixture, "shop", 0, EXAMPLE);
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    static const char part[] = "\x13\4\4\3\3"
                               "jmain\0nread\0jparse\0"
                               "\0\0\2\0"
                               "\0\0\0\2"
                               "\0\0\0"
                               "\12\3\7";
    decompress(fixture->packed.part, PART_COLUMNS, &bytes);
    assert_int_equal(bytes.size, sizeof(part) - 1);
    assert_memory_equal(bytes.data, part, bytes.size);

    static const char stacks[] = {3, 2, 1, 1, 2, 2, 2, 2, 3, 4, 2, 2,
                                  1, 3, 2, 8, 3, 0, 1, 2, 1, 2, 1};
    decompress(fixture->packed.stacks, STACKS_COLUMNS, &bytes);
    assert_int_equal(bytes.size, sizeof(stacks));
    assert_memory_equal(bytes.data, stacks, bytes.size);

    const struct jp_span head = fixture->packed.head;
    assert_memory_equal(head.data + head.size - 6, "}\0\25\2\11\1", 6);
}

static uint32_t draw(uint64_t *random, uint32_t bound)
{
    *random = *random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(((*random >> 32) * bound) >> 32);
}

static char *random_bulk(uint64_t *random)
{
    JP_AUTO_BLOCK struct jp_block block;
    jp_block_init(&block, jp_kind_find("cpu"));
    jp_block_add_labels(&block, NULL, 0);
    for (uint32_t left = draw(random, 200), node = JP_BLOCK_ROOT; left > 0; left--) {
        const char name[] = {(char)('a' + draw(random, 1 + draw(random, 26))), '\0'};
        if (draw(random, 4) == 0)
            node = draw(random, block.nodes.count);
        node = jp_block_add_node(&block, node, jp_block_add_frame(&block, name, JP_FRAME_JAVA),
                                 draw(random, 3) * 1000);
        jp_block_add_sample(&block, (struct jp_sample){draw(random, block.nodes.count), 0,
                                                       *random >> (1 + draw(random, 63)),
                                                       *random >> (1 + draw(random, 63))});
    }
    json_auto_t *fields = json_object();
    assert_int_equal(jp_block_write_columns(&block, fields), 0);
    return json_dumps(fields, JSON_EMBED);
}

static void test_records_read_the_same_with_later_parts_and_without_their_unpacker(void **state)
{
    struct fixture *fixture = *state;
    struct jp_record posted[120];
    struct jp_record read[JP_COUNT(posted)];
    uint64_t random = 1;
    size_t dictionaries = 0;
    for (size_t i = 0; i < JP_COUNT(posted); i++) {
        JP_AUTO_FREE char *bulk = random_bulk(&random);
        pack(fixture, "shop", 0, bulk);
        dictionaries += fixture->packed.parts == 1 && fixture->packed.part.size > 0;
        posted[i] = jp_record_share(&fixture->record);
        read[i] = unpack(fixture);
    }
    /* Records shared them, and they were replaced as they filled. */
    assert_in_range(dictionaries, 2, 10);
    unpacker_free(fixture->unpacker);
    fixture->unpacker = NULL;
    for (size_t i = 0; i < JP_COUNT(posted); i++) {
        assert_equal_records(&posted[i], &read[i]);
        jp_record_free(&posted[i]);
        jp_record_free(&read[i]);
    }
}

static void test_a_dictionary_serves_one_hour_and_many_services(void **state)
{
    struct fixture *fixture = *state;
    size_t parts = 0;
    for (int i = 0; i < 300; i++) {
        const char service[] = {(char)('a' + i % 26), (char)('a' + i / 26), '\0'};
        pack(fixture, service, PACKING_HOUR_MILLIS - 1, EXAMPLE);
        parts += fixture->packed.part.size > 0;
    }
    assert_int_equal(parts, 8);
    for (int64_t hour = 1000; hour > 0; hour -= 3) {
        pack(fixture, "aa", hour * PACKING_HOUR_MILLIS, EXAMPLE);
        assert_true(fixture->packed.part.size > 0);
        JP_AUTO_RECORD struct jp_record read = unpack(fixture);
        assert_equal_records(&fixture->record, &read);
    }
}

static void test_an_outline_has_the_totals_as_its_samples(void **state)
{
    struct fixture *fixture = *state;
    pack(fixture, "shop", 0, EXAMPLE);
    JP_AUTO_RECORD struct jp_record outline = {0};
    assert_int_equal(
        unpack_profile(fixture->packed.head, (struct jp_span){0}, NULL, &outline, &fixture->error),
        0);
    json_auto_t *json = NULL;
    assert_int_equal(jp_record_to_json(&outline, &json, &fixture->error), 0);
    assert_string_equal(jp_field_text(json, "samples"), "0 0 21 2 0 1 9 1");
}

/* Returns whether they read as a record, which must then be a valid one. */
static bool is_readable(struct jp_span head, struct jp_span part, struct jp_span stacks)
{
    struct jp_error error;
    JP_AUTO_RECORD struct jp_record record = {0};
    struct unpacker *unpacker = unpacker_create();
    struct call_dictionary *dictionary = unpacker_dictionary(unpacker, 1);
    int result = call_dictionary_add(dictionary, part, &error);
    if (result == 0)
        result = unpack_profile(head, stacks, dictionary, &record, &error);
    unpacker_free(unpacker);
    if (result == 0)
        result = jp_record_decode(&record, JP_COLUMNS_ALL, &error);
    if (result != 0) {
        assert_int_equal(result, -EIO);
        assert_string_equal(error.text, "a stored record is damaged");
        return false;
    }
    const struct jp_block *block = record.block;
    for (uint32_t i = 1; i < block->nodes.count; i++) {
        assert_true(jp_block_node(block, i)->parent < i);
        assert_true(jp_block_node(block, i)->frame < block->frames.count);
    }
    for (uint32_t i = 0; i < block->samples.count; i++) {
        assert_true(jp_block_sample(block, i)->node < block->nodes.count);
        assert_true(jp_block_sample(block, i)->label_set < block->label_sets.count);
    }
    return true;
}

static void test_bytes_that_are_cut_short_are_refused(void **state)
{
    struct fixture *fixture = *state;
    pack(fixture, "shop", 0, EXAMPLE);
    struct jp_span spans[] = {fixture->packed.head, fixture->packed.part, fixture->packed.stacks};
    assert_true(is_readable(spans[0], spans[1], spans[2]));
    for (struct jp_span *cut = spans; cut < spans + JP_COUNT(spans); cut++) {
        const size_t size = cut->size;
        for (cut->size = 0; cut->size < size; cut->size++)
            assert_false(is_readable(spans[0], spans[1], spans[2]));
    }
}

static void test_damage_under_a_right_checksum_gives_an_error_or_a_valid_block(void **state)
{
    static const uint8_t values[] = {0, 1, 2, 3, 4, 5, 0x7F, 0x80, 0xFF};
    struct fixture *fixture = *state;
    pack(fixture, "shop", 0, EXAMPLE);
    size_t refused = 0;
    for (size_t which = 0; which < 2; which++) {
        struct jp_span spans[] = {fixture->packed.part, fixture->packed.stacks};
        JP_AUTO_BUFFER struct jp_buffer bytes = {0};
        decompress(spans[which], which ? STACKS_COLUMNS : PART_COLUMNS, &bytes);
        for (size_t i = 0; i < bytes.size * JP_COUNT(values); i++) {
            char *byte = &bytes.data[i / JP_COUNT(values)];
            const char right = *byte;
            char frame[256];
            *byte = (char)values[i % JP_COUNT(values)];
            spans[which] = (struct jp_span){
                frame, ZSTD_compress(frame, sizeof(frame), bytes.data, bytes.size, 1)};
            *byte = right;
            refused += !is_readable(fixture->packed.head, spans[0], spans[1]);
        }
    }
    assert_true(refused > 200);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_the_stored_bytes_stay_as_they_are),
        TEST(test_records_read_the_same_with_later_parts_and_without_their_unpacker),
        TEST(test_a_dictionary_serves_one_hour_and_many_services),
        TEST(test_an_outline_has_the_totals_as_its_samples),
        TEST(test_bytes_that_are_cut_short_are_refused),
        TEST(test_damage_under_a_right_checksum_gives_an_error_or_a_valid_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
