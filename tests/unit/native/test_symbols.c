#include "fixtures.h"
#include "stacks/native/kernel_copy.h"
#include "stacks/native/kernel_symbols.h"
#include "stacks/native/symbol_files.h"
#include "stacks/native/symbol_text.h"
#include "support/status.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

static void assert_text(void (*write_text)(const char *, struct jp_buffer *), const char *input,
                        const char *expected)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    write_text(input, &text);
    assert_string_equal(text.data, expected);
}

static void test_function_names(void **state)
{
    static const char *const cases[][2] = {
        {"_ZN4Heap4copyEPvm", "Heap::copy"},
        {"_ZNK4Heap4sizeEv.isra.0.cold", "Heap::size"},
        {"_ZN5QueueIiE4pushEi.part.3", "Queue<int>::push"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"inflate.constprop.0", "inflate"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"runtime.mallocgc", "runtime.mallocgc"},
        {"_ZN9cut", "_ZN9cut"},
    };
    for (size_t i = 0; i < JP_COUNT(cases); i++)
        assert_text(symbol_text_function, cases[i][0], cases[i][1]);
}

static void test_library_names(void **state)
{
    assert_text(symbol_text_library, "/lib/libz.so.1.2.13", "libz.so.1.2.13");
    assert_text(symbol_text_library, "/tmp/jna-1/jna8812345678901234567.tmp", "jna.tmp");
    assert_text(symbol_text_library, "snappy-1.1-0a1b2c3d-1234-4abc-8def-0123456789ab-libsnappy.so",
                "snappy-1.1--libsnappy.so");
}

static uintptr_t hidden_address;

static void note_caller(void)
{
    hidden_address = (uintptr_t)__builtin_return_address(0);
}

/* Its frames are those of an exported function and of a static one. */
static struct fixture load_and_sample(struct frame frames[2])
{
    const struct fixture fixture = fixture_load("plain");
    native_refresh();
    fixture.run(note_caller);
    frames[0] = frame_at((uintptr_t)fixture.run);
    frames[1] = frame_at(hidden_address);
    return fixture;
}

static void test_unloaded_library_is_named_from_its_file(void **state)
{
    struct frame frames[2];
    const struct fixture fixture = load_and_sample(frames);
    dlclose(fixture.handle);
    native_refresh();
    assert_string_equal(name_of(frames[1]), "fixture_hidden");
    fixture_write("other", fixture.path);
    assert_string_equal(name_of(frames[0]), "libcopy.so");
    assert_string_equal(name_of(frames[1]), "fixture_hidden");
    unlink(fixture.path);
}

static void test_exported_names_need_no_file(void **state)
{
    struct frame frames[2];
    struct fixture fixture = load_and_sample(frames);
    struct library library;
    assert_true(library_describe(frames[0].bci, &library));
    unlink(fixture.path);
    library.mapping.first_segment_end = 0; /* As for a process that may not open its mappings. */

    struct symbol_query queries[] = {{.address = frames[0].id}, {.address = frames[1].id}};
    for (size_t i = 0; i < JP_COUNT(queries); i++)
        symbol_files_search(&library, &queries[i], 1);
    assert_string_equal(queries[0].symbol, "fixture_run");
    assert_null(queries[1].symbol);
    free(queries[0].symbol);
    fixture_unload(&fixture);
}

static void test_debug_link(void **state)
{
    struct frame frames[2];
    struct fixture fixture = load_and_sample(frames);
    JP_AUTO_BUFFER struct jp_buffer command = {0};
    jp_buffer_printf(&command,
                     "f=%s; objcopy --only-keep-debug $f $f.debug && "
                     "objcopy --strip-all --add-gnu-debuglink=$f.debug $f $f.new && mv $f.new $f",
                     fixture.path);
    assert_int_equal(system(command.data), 0); /* NOLINT(cert-env33-c): a fixed command. */
    assert_string_equal(name_of(frames[1]), "fixture_hidden");

    JP_AUTO_BUFFER struct jp_buffer debug_file = {0};
    jp_buffer_printf(&debug_file, "%s.debug", fixture.path);
    fixture_write("other", debug_file.data);
    native_names_limit(0);
    native_names_begin();
    assert_string_equal(name_of(frames[0]), "[unknown_native]");
    native_names_limit(1 << 20);
    assert_string_equal(name_of(frames[0]), "fixture_run");
    assert_string_equal(name_of(frames[1]), "libcopy.so");
    unlink(debug_file.data);
    fixture_unload(&fixture);
}

static void test_slots_of_unloaded_libraries_are_used_again(void **state)
{
    struct frame first[2];
    struct fixture fixture = load_and_sample(first);
    struct frame last[2];
    for (int i = 0; i < LIBRARIES_MAX; i++) {
        fixture_unload(&fixture);
        fixture = load_and_sample(last);
    }
    assert_string_equal(name_of(first[0]), "[unloaded]");
    assert_string_equal(name_of(last[0]), "fixture_run");
    fixture_unload(&fixture);
}

static void load_kernel_list(const char *text, const uint64_t *addresses, size_t count)
{
    char path[] = "kallsyms-XXXXXX";
    const int fd = mkstemp(path);
    dprintf(fd, "%s", text);
    close(fd);
    kernel_symbols_forget();
    for (size_t i = 0; i < count; i++)
        kernel_symbols_want(addresses[i]);
    kernel_symbols_load(path);
    unlink(path);
}

static void test_kernel_names(void **state)
{
    const uint64_t addresses[] = {0xffffffff81003f10, 0xffffffff81004010, 0xffffffff81004100,
                                  0xffffffffc0000020, 0xffffffff90000000};
    load_kernel_list("0000000000000000 A per_cpu_start\n"
                     "ffffffff81003f00 T vfs_read\n"
                     "ffffffff81004100 t do_poll\n"
                     "ffffffffc0000040 t late\t[ext4]\n"
                     "ffffffffc0000000 t ext4_sync\t[ext4]\n",
                     addresses, JP_COUNT(addresses));
    assert_string_equal(kernel_symbol(addresses[0]), "vfs_read");
    assert_string_equal(kernel_symbol(addresses[1]), "vfs_read");
    assert_string_equal(kernel_symbol(addresses[2]), "do_poll");
    assert_string_equal(kernel_symbol(addresses[3]), "ext4_sync");
    assert_null(kernel_symbol(addresses[4]));
}

static void test_hidden_kernel_names(void **state)
{
    const uint64_t address = 0xffffffff81003f10;
    load_kernel_list("0000000000000000 T vfs_read\n", &address, 1);
    assert_string_equal(name_of((struct frame){.type = FRAME_KERNEL, .id = address}), "kernel_[k]");
    json_auto_t *status = json_object();
    status_describe(status);
    assert_non_null(json_object_get(json_object_get(status, "off"), "kernelNames"));
}

/* A copy is made once in a process, so this test comes last. */
static void test_only_what_the_copy_lacks_is_read_again(void **state)
{
    const uint64_t base = 0xffffffff81000000;
    const uint64_t step = 0x100;
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    for (unsigned i = 0; i < 50000; i++)
        jp_buffer_printf(&list, "%lx T function_%u\n", base + i * step, i);
    kernel_copy_limit(40000);
    load_kernel_list(list.data, &base, 1);

    for (unsigned i = 200; i < 10000; i += 37) {
        const uint64_t address = base + i * step + 1;
        load_kernel_list("", &address, 1);
        char expected[32];
        (void)snprintf(expected, sizeof(expected), "function_%u", i);
        assert_string_equal(kernel_symbol(address), expected);
    }
    const uint64_t past_the_limit = base + 0x00c00000;
    load_kernel_list("ffffffff81c00000 T read_again\n", &past_the_limit, 1);
    assert_string_equal(kernel_symbol(past_the_limit), "read_again");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_function_names),
        cmocka_unit_test(test_library_names),
        cmocka_unit_test(test_unloaded_library_is_named_from_its_file),
        cmocka_unit_test(test_exported_names_need_no_file),
        cmocka_unit_test(test_debug_link),
        cmocka_unit_test(test_slots_of_unloaded_libraries_are_used_again),
        cmocka_unit_test(test_kernel_names),
        cmocka_unit_test(test_hidden_kernel_names),
        cmocka_unit_test(test_only_what_the_copy_lacks_is_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
