#include "jvmpulse/text.h"
#include "jvmpulse/util.h"

#include <errno.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define BAD "\xEF\xBF\xBD"

static void any_bytes_become_utf8(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"caf\xC3\xA9 \xF0\x9F\x98\x80", "caf\xC3\xA9 \xF0\x9F\x98\x80"},
        {"\xED\xA0\xBD\xED\xB8\x80", "\xF0\x9F\x98\x80"},
        {"\xED\xA0\xBDx", BAD "x"},
        {"\xC0\x80", BAD},
        {"\xFFx\xE2\x82", BAD "x" BAD BAD},
        {"\xF4\x90\x80\x80", BAD},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++) {
        json_auto_t *text = jp_json_cstring(cases[i][0]);
        assert_string_equal(json_string_value(text), cases[i][1]);
    }
}

static void quantities_take_units(void **state)
{
    int64_t value;
    assert_int_equal(jp_parse_duration(" 1.5 MIN ", &value), 0);
    assert_int_equal(value, 90000000000);
    assert_int_equal(jp_parse_size("10GiB", &value), 0);
    assert_int_equal(value, 10737418240);
    assert_int_equal(jp_parse_duration("10", &value), -EINVAL);
    assert_int_equal(jp_parse_duration("-1s", &value), -EINVAL);
    assert_int_equal(jp_parse_size("k", &value), -EINVAL);
    assert_int_equal(jp_parse_duration("999999d", &value), -ERANGE);
    assert_int_equal(jp_parse_size("9223372036854775808", &value), -ERANGE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_become_utf8),
        cmocka_unit_test(quantities_take_units),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
