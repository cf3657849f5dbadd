#include "jvmpulse/intern.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define LONGEST 40

/* Each key has memory of its exact size, so that the sanitizer sees a read past its end. */
static void add_keys(struct jp_intern *table, size_t size, uint32_t first_number)
{
    JP_AUTO_FREE char *key = malloc(JP_MAX(size, 1));
    assert_non_null(key);
    for (size_t odd = 0; key && odd <= size; odd++) {
        for (size_t i = 0; i < size; i++)
            key[i] = (char)(i == odd);
        const uint32_t number = jp_intern(table, key, size);
        assert_int_equal(number, first_number + odd);
        assert_int_equal(jp_intern_key_size(table, number), size);
        assert_memory_equal(jp_intern_entry(table, number), key, size);
    }
}

static void keys_that_differ_in_one_byte_or_in_length_are_distinct(void **state)
{
    JP_AUTO_INTERN struct jp_intern table = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t size = 0; size <= LONGEST; size++)
            add_keys(&table, size, size * (size + 1) / 2);
    }
    assert_int_equal(table.count, (LONGEST + 1) * (LONGEST + 2) / 2);
}

static void an_entry_starts_with_zeros_after_its_key(void **state)
{
    for (uint32_t size = 1; size <= LONGEST; size++) {
        JP_AUTO_INTERN struct jp_intern table = {.key_size = size, .entry_size = size + 3};
        add_keys(&table, size, 0);
        add_keys(&table, size, 0);
        for (uint32_t number = 0; number < table.count; number++)
            assert_memory_equal((char *)jp_intern_entry(&table, number) + size, "\0\0", 3);
    }
}

/* Among so many, some keys share a whole hash, and only their bytes tell them apart. */
static void keys_keep_their_numbers_while_the_table_grows(void **state)
{
    const uint32_t count = 400000;
    for (size_t varied = 0; varied < 3; varied += 2) {
        JP_AUTO_INTERN struct jp_intern table = {.key_size = 12, .entry_size = 12};
        for (uint32_t i = 0; i < 2 * count; i++) {
            uint32_t key[3] = {0};
            key[varied] = i % count;
            assert_int_equal(jp_intern(&table, key, sizeof(key)), i % count);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_that_differ_in_one_byte_or_in_length_are_distinct),
        cmocka_unit_test(an_entry_starts_with_zeros_after_its_key),
        cmocka_unit_test(keys_keep_their_numbers_while_the_table_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
