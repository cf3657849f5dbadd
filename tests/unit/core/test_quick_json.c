#include "jvmpulse/quick_json.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const char sample[] =
    "{\"a\":[0,10,-1,1.5e3,true,null,[],{}], \"long plain key\" : \"long plain value\","
    "\"a\":{\"\\u00e9\\\"\":\"caf\xC3\xA9 au "
    "lait\\\\\"},\"n\":[922337203685477580,9223372036854775807]}";

/* The copy has no NUL after it, so that a sanitizer sees a read past its end. */
static void assert_as_jansson(const char *original, size_t size)
{
    char *text = memcpy(malloc(size), original, size);
    json_error_t ours;
    json_error_t theirs;
    json_auto_t *quick = jp_json_load(text, size, &ours);
    json_auto_t *plain = json_loadb(text, size, 0, &theirs);
    if (plain) {
        assert_true(json_equal(quick, plain));
    } else {
        assert_null(quick);
        assert_string_equal(ours.text, theirs.text);
    }
    free(text);
}

static void every_change_of_a_byte_reads_as_in_jansson(void **state)
{
    for (size_t at = 0; at < strlen(sample); at++) {
        char text[sizeof(sample)];
        memcpy(text, sample, sizeof(sample));
        assert_as_jansson(text, at + 1);
        for (int byte = 0; byte < 256; byte++) {
            text[at] = (char)byte;
            assert_as_jansson(text, strlen(sample));
        }
    }
}

static void deep_nesting_is_left_to_jansson(void **state)
{
    static const char deep[] = "{\"a\":[[[[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]]]]}\r\n";
    assert_as_jansson(deep, strlen(deep));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_change_of_a_byte_reads_as_in_jansson),
        cmocka_unit_test(deep_nesting_is_left_to_jansson),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
