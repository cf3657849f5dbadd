/* Gives the parsers a real library with each byte damaged in turn, and cut off at each length. */
#include "fixtures.h"
#include "stacks/native/cfi.h"
#include "stacks/native/elf_mapping.h"
#include "stacks/native/elf_symbols.h"

#include <elf.h>

static struct jp_buffer file;
static struct mapping mapping;
static uint64_t function;

/* The fixture's code and tables have the same addresses as offsets. */
static bool fetch(const struct source *source, uint64_t position, size_t size, void *out)
{
    assert_true(position <= source->end && size <= source->end - position);
    memcpy(out, file.data + position, size);
    return true;
}

static bool read_mapping(const struct source *source, struct mapping *out)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file.data;
    return elf_read_mapping(source, header->e_phoff, header->e_phnum, 0, out);
}

struct outcome {
    size_t rules;
    size_t names;
};

static void parse(size_t size, struct outcome *outcome)
{
    const struct source source = {.fetch = fetch, .end = size};
    struct mapping damaged;
    if (read_mapping(&source, &damaged))
        elf_loaded_symbols(&source, &damaged);

    /* The PLT and the other functions lie just before it. */
    for (uint64_t pc = function; pc > function - 512; pc -= 32) {
        struct cfi_entry entry;
        struct cfi_rule rule;
        if (eh_frame_find(&source, mapping.eh_frame_header, pc, &entry) &&
            cfi_rule_at(&source, &entry, pc, &rule))
            outcome->rules += pc == function;
    }

    struct elf_file sections;
    struct symbol_query query = {.address = function};
    if (elf_read_file(&source, &mapping.mark, &sections))
        elf_find_symbols(&source, &sections.full, &query, 1);
    outcome->names += query.symbol && strcmp(query.symbol, "fixture_run") == 0;
    free(query.symbol);
}

static int read_fixture(void **state)
{
    struct fixture fixture = fixture_load("plain");
    native_refresh();
    function = frame_at((uintptr_t)fixture.run).id;
    fixture_unload(&fixture);
    fixture_read("plain", &file);
    return !read_mapping(&(struct source){.fetch = fetch, .end = file.size}, &mapping);
}

static void test_whole_file(void **state)
{
    struct outcome outcome = {0};
    parse(file.size, &outcome);
    assert_int_equal(outcome.rules, 1);
    assert_int_equal(outcome.names, 1);
}

static void test_cut_off(void **state)
{
    struct outcome outcome = {0};
    for (size_t size = 0; size < mapping.eh_frame_header; size += 7)
        parse(size, &outcome);
    assert_int_equal(outcome.rules + outcome.names, 0);
    for (size_t size = mapping.eh_frame_header; size < file.size; size += 3)
        parse(size, &outcome);
    assert_true(outcome.rules > 0);
}

static void test_damaged_bytes(void **state)
{
    static const uint8_t flips[] = {0x01, 0x0b, 0x80, 0xff};
    uint8_t *bytes = (uint8_t *)file.data;
    static const uint8_t padding[32];
    struct outcome outcome = {0};
    size_t tries = 0;
    for (size_t at = 0; at < file.size; at++) {
        if (at + sizeof(padding) < file.size && !memcmp(bytes + at, padding, sizeof(padding)))
            continue;
        for (size_t i = 0; i < JP_COUNT(flips); i++, tries++) {
            bytes[at] ^= flips[i];
            parse(file.size, &outcome);
            bytes[at] ^= flips[i];
        }
    }
    assert_in_range(outcome.rules, 1, tries - 1);
    assert_in_range(outcome.names, 1, tries - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_whole_file),
        cmocka_unit_test(test_cut_off),
        cmocka_unit_test(test_damaged_bytes),
    };
    return cmocka_run_group_tests(tests, read_fixture, NULL);
}
