#include "store/sqlite/codec.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define AUTO_CODEC __attribute__((cleanup(codec_free)))

static void test_lines_of_any_size_come_back(void **state)
{
    AUTO_CODEC struct codec codec = {0};
    JP_AUTO_BUFFER struct jp_buffer line = {0};
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    JP_AUTO_BUFFER struct jp_buffer unpacked = {0};
    for (size_t size = 1; size <= 1 << 18; size *= 2) {
        while (line.size < size)
            jp_buffer_put_decimal(&line, line.size * line.size);
        assert_int_equal(codec_pack(&codec, NULL, line.data, size, &packed), 0);
        assert_true(packed.size <= size + 1);
        assert_int_equal(codec_unpack(&codec, NULL, packed.data, packed.size, &unpacked), 0);
        assert_int_equal(unpacked.size, size);
        assert_memory_equal(unpacked.data, line.data, size);
    }
}

static void test_damage_and_a_wrong_dictionary_are_noticed(void **state)
{
    AUTO_CODEC struct codec codec = {0};
    JP_AUTO_BUFFER struct jp_buffer line = {0};
    JP_AUTO_BUFFER struct jp_buffer packed = {0};
    JP_AUTO_BUFFER struct jp_buffer out = {0};
    jp_buffer_puts(&line, "{\"type\":\"CpuAndMemory\",\"host\":\"box\",\"service\":\"shop\"}");
    jp_buffer_puts(&out, line.data);
    assert_int_equal(codec_pack(&codec, &line, out.data, out.size, &packed), 0);
    assert_true(packed.size < line.size / 2);

    for (size_t size = 0; size < packed.size; size++)
        assert_int_equal(codec_unpack(&codec, &line, packed.data, size, &out), -EBADMSG);
    assert_int_equal(codec_unpack(&codec, NULL, packed.data, packed.size, &out), -EBADMSG);
    assert_int_equal(codec_unpack(&codec, &packed, packed.data, packed.size, &out), -EBADMSG);
    assert_int_equal(codec_unpack(&codec, NULL, "\x7F{}", 3, &out), -EBADMSG);

    assert_int_equal(codec_unpack(&codec, &line, packed.data, packed.size, &out), 0);
    assert_string_equal(out.data, line.data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lines_of_any_size_come_back),
        cmocka_unit_test(test_damage_and_a_wrong_dictionary_are_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
