#include "rollup/figures.h"
#include "rollup/profile_merge.h"
#include "support/columns.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define LEAVES 12
#define MAX_NODES 8

static const struct rollup rollup = {.type = "Profile", .kind = "cpu"};

static struct jp_span span_of(const struct jp_buffer *bytes)
{
    return (struct jp_span){bytes->data, bytes->size};
}

/* With too many leaves to keep, so that no column of the stacks is empty. */
static void write_profile(struct jp_buffer parts[2])
{
    AUTO_STORED_PROFILE struct stored_profile input = {.header.unit = strdup("nanoseconds")};
    struct jp_block *block = &input.stacks;
    jp_block_init(block, jp_kind_find("cpu"));
    const uint32_t set = jp_block_add_labels(block, &(struct jp_label){"thread", "main"}, 1);
    const uint32_t trunk =
        jp_block_add_node(block, JP_BLOCK_ROOT, jp_block_add_frame(block, "run", JP_FRAME_JAVA), 0);
    for (uint32_t i = 0; i < LEAVES; i++) {
        const uint32_t frame =
            jp_block_add_frame(block, (char[]){(char)('a' + i), '\0'}, JP_FRAME_JAVA);
        const uint32_t leaf = jp_block_add_node(block, trunk, frame, 0);
        jp_block_add_sample(block, (struct jp_sample){leaf, set, UINT64_C(1) << i, 1});
    }
    struct stored_profile shared = input;
    shared.totals = input.stacks;
    struct profile_merge *merge = profile_merge_create(MAX_NODES);
    assert_int_equal(profile_merge_add_rollup(merge, &shared), 0);
    assert_int_equal(stored_profile_write(profile_merge_finish(merge), &parts[0], &parts[1]), 0);
    profile_merge_destroy(merge);
}

/* Whatever reads without an error must also be safe to merge. */
static int read_and_merge(const struct jp_buffer parts[2])
{
    const struct rollup_content content = {span_of(&parts[0]), span_of(&parts[1])};
    struct jp_error error;
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = stored_profile_read(&rollup, &content, &profile, &error);
    if (result != 0) {
        assert_int_equal(result, -EIO);
        assert_string_equal(error.text, ROLLUP_DAMAGED);
        return result;
    }
    struct profile_merge *merge = profile_merge_create(MAX_NODES / 2);
    assert_int_equal(profile_merge_add_rollup(merge, &profile), 0);
    assert_non_null(profile_merge_finish(merge));
    profile_merge_destroy(merge);
    return 0;
}

static void test_a_pruned_profile_comes_back(void **state)
{
    struct jp_buffer parts[2] = {0};
    write_profile(parts);
    const struct rollup_content content = {span_of(&parts[0]), span_of(&parts[1])};
    AUTO_STORED_PROFILE struct stored_profile profile;
    assert_int_equal(stored_profile_read(&rollup, &content, &profile, &(struct jp_error){0}), 0);
    assert_int_equal(jp_block_totals(&profile.totals, 0)->weight, (1 << LEAVES) - 1);
    /* The trunk and the seven heaviest leaves stay, and the next two are in the flat list. */
    assert_int_equal(profile.header.bound, 16);
    assert_int_equal(JP_LENGTH(profile.cut_frames, struct cut_frame), 2);
    columns_free(parts, 2);
}

static void test_a_cut_or_changed_profile_is_an_error(void **state)
{
    struct jp_buffer parts[2] = {0};
    write_profile(parts);
    for (struct jp_buffer *part = parts; part < parts + 2; part++) {
        const size_t size = part->size;
        for (size_t i = 1; i < size; i++) {
            part->data[i] ^= (char)0xFF;
            assert_int_equal(read_and_merge(parts), -EIO);
            part->data[i] ^= (char)0xFF;
            part->size = i;
            assert_int_equal(read_and_merge(parts), -EIO);
            part->size = size;
        }
    }
    assert_int_equal(read_and_merge(parts), 0);
    columns_free(parts, 2);
}

/* Each byte of the columns is changed under a good checksum. A changed weight is still a profile.
 */
static void test_wrong_columns_are_never_followed(void **state)
{
    static const uint8_t values[] = {0, 1, 2, 9, 0x7F, 0xFF};
    for (size_t part = 0; part < 2; part++) {
        struct jp_buffer parts[2] = {0};
        write_profile(parts);
        struct jp_buffer *packed = &parts[part];
        uint8_t plain[512];
        const size_t size = ZSTD_decompress(plain, sizeof(plain), packed->data, packed->size);
        assert_false(ZSTD_isError(size));
        assert_true(jp_buffer_reserve(packed, 2 * sizeof(plain)));
        size_t refused = 0;
        for (size_t i = 0; i < size * JP_COUNT(values); i++) {
            const uint8_t right = plain[i % size];
            plain[i % size] = values[i / size];
            packed->size = ZSTD_compress(packed->data, packed->capacity, plain, size, 1);
            refused += read_and_merge(parts) != 0;
            plain[i % size] = right;
        }
        assert_true(refused > size);
        columns_free(parts, 2);
    }
}

static void test_cut_or_changed_figures_are_an_error(void **state)
{
    json_auto_t *merged = json_pack("{s{si}}", "", "vmRSS", 7);
    JP_AUTO_BUFFER struct jp_buffer bytes = {0};
    assert_int_equal(figures_write(merged, "CpuAndMemory", &bytes), 0);
    struct jp_error error;
    json_auto_t *records = NULL;
    const struct rollup_content whole = {.totals = span_of(&bytes)};
    for (size_t i = 0; i < bytes.size; i++) {
        const struct rollup_content cut = {.totals = {bytes.data, i}};
        assert_int_equal(figures_read(&cut, &records, &error), -EIO);
        bytes.data[i] ^= (char)0xFF;
        assert_int_equal(figures_read(&whole, &records, &error), -EIO);
        bytes.data[i] ^= (char)0xFF;
    }
    assert_int_equal(figures_read(&whole, &records, &error), 0);
    assert_int_equal(jp_field_integer(json_array_get(records, 0), "vmRSS"), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_pruned_profile_comes_back),
        cmocka_unit_test(test_a_cut_or_changed_profile_is_an_error),
        cmocka_unit_test(test_wrong_columns_are_never_followed),
        cmocka_unit_test(test_cut_or_changed_figures_are_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
