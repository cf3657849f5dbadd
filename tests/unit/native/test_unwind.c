/* Unwinds real code from real signals. */
#include "arch/memory.h"
#include "fixtures.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TRAP_FLAG 0x100
#define OTHER_STACK_SIZE ((size_t)256 * 1024)
#define CHAIN "fixture_hidden;fixture_outer;fixture_run;"
#define KEEP_FRAME() __asm__ volatile("") /* The call before it is no tail call. */

struct walk {
    struct frame frames[64];
    size_t depth;
    enum native_step end;
};

static struct fixture fixture;
static struct walk walks[4096];
static volatile size_t walk_count;
static volatile bool is_stepping;

static void walk_from(struct registers at, struct walk *walk)
{
    const struct stack_bounds bounds = native_stack_bounds(at.sp);
    walk->depth = 0;
    do {
        walk->frames[walk->depth++] = native_frame(&at);
        walk->end = native_step(&at, bounds);
    } while (walk->end == NATIVE_STEPPED && walk->depth < JP_COUNT(walk->frames));
}

static void on_signal(int signo, siginfo_t *info, void *context)
{
    greg_t *saved = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (walk_count < JP_COUNT(walks))
        walk_from((struct registers){saved[REG_RIP], saved[REG_RSP], saved[REG_RBP], true},
                  &walks[walk_count++]);
    saved[REG_EFL] = is_stepping ? saved[REG_EFL] | TRAP_FLAG : saved[REG_EFL] & ~TRAP_FLAG;
}

static void take_sample(void)
{
    raise(SIGTRAP);
    KEEP_FRAME();
}

static bool passes_through(const struct walk *walk, const char *names)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    for (size_t i = 0; i < walk->depth; i++)
        jp_buffer_printf(&text, "%s;", name_of(walk->frames[i]));
    return text.data && strstr(text.data, names);
}

static void assert_whole_chain(void)
{
    assert_int_equal(walk_count, 1);
    assert_true(passes_through(walks, "take_sample;" CHAIN));
    assert_int_equal(walks->end, NATIVE_OUTERMOST);
}

static int load(void **kind)
{
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    fixture = fixture_load(*kind ? *kind : "plain");
    native_refresh();
    walk_count = 0;
    return sigaction(SIGTRAP, &action, NULL);
}

static int unload(void **state)
{
    fixture_unload(&fixture);
    return 0;
}

static void test_first_thread(void **state)
{
    fixture.run(take_sample);
    assert_whole_chain();
    assert_string_equal(name_of(walks->frames[walks->depth - 1]), "_start");
}

static void run_chain(void)
{
    fixture.run(take_sample);
}

static void *run_thread(void *unused)
{
    run_chain();
    return NULL;
}

static void test_other_thread(void **state)
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_thread, NULL), 0);
    pthread_join(thread, NULL);
    assert_whole_chain();
}

static void test_code_without_unwind_tables(void **state)
{
    fixture.run(take_sample);
    assert_whole_chain();
}

static void read_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    KEEP_FRAME();
}

/* Prologues, epilogues, a PLT stub, a leaf and the vDSO, one instruction at a time. */
static void test_every_instruction(void **state)
{
    fixture.run(read_clock); /* Binds lazy symbols. */
    is_stepping = true;
    take_sample();
    fixture.run(read_clock);
    is_stepping = false;

    size_t in_stub = 0;
    size_t in_leaf = 0;
    size_t in_vdso = 0;
    const int32_t vdso = frame_at(getauxval(AT_SYSINFO_EHDR)).bci;
    for (const struct walk *walk = walks; walk < walks + walk_count; walk++) {
        assert_int_equal(walk->end, NATIVE_OUTERMOST);
        assert_true(passes_through(walk, "test_every_instruction;"));
        in_stub += passes_through(walk, "libcopy.so;" CHAIN);
        in_leaf += passes_through(walk, "fixture_leaf;" CHAIN);
        in_vdso += walk->frames[0].bci == vdso && passes_through(walk, "read_clock;" CHAIN);
    }
    assert_true(in_stub > 0 && in_leaf > 0 && in_vdso > 0);
}

static void on_outer_signal(int signo)
{
    take_sample();
}

static void raise_outer_signal(void)
{
    raise(SIGUSR1);
    KEEP_FRAME();
}

static void test_through_a_signal_handler(void **state)
{
    signal(SIGUSR1, on_outer_signal);
    fixture.run(raise_outer_signal);
    assert_true(passes_through(walks, "raise_outer_signal;" CHAIN));
    assert_int_equal(walks->end, NATIVE_OUTERMOST);
}

static char *map_guarded_stack(void)
{
    char *stack = mmap(NULL, 2 * OTHER_STACK_SIZE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(stack + OTHER_STACK_SIZE, OTHER_STACK_SIZE, PROT_NONE), 0);
    return stack;
}

static void on_alternate_stack(int signo)
{
    run_chain();
}

static void test_alternate_stack(void **state)
{
    const stack_t alternate = {.ss_sp = map_guarded_stack(), .ss_size = OTHER_STACK_SIZE};
    const struct sigaction action = {.sa_handler = on_alternate_stack, .sa_flags = SA_ONSTACK};
    stack_t former;
    assert_int_equal(sigaltstack(&alternate, &former), 0);
    sigaction(SIGUSR1, &action, NULL);
    raise(SIGUSR1);
    sigaltstack(&former, NULL);
    assert_true(passes_through(walks, CHAIN));
    assert_int_equal(walks->end, NATIVE_LOST);
}

static void test_bounds_end_where_memory_does(void **state)
{
    const uintptr_t end = (uintptr_t)map_guarded_stack() + OTHER_STACK_SIZE;
    assert_int_equal(native_stack_bounds(end - 10000).high, end);
    const uintptr_t unreadable[] = {0, 8, end, UINTPTR_MAX - 7};
    for (size_t i = 0; i < JP_COUNT(unreadable); i++) {
        const struct stack_bounds bounds = native_stack_bounds(unreadable[i]);
        assert_int_equal(bounds.low, bounds.high);
    }
}

static void test_library_replaced_behind_its_back(void **state)
{
    const uintptr_t pc = (uintptr_t)fixture.run;
    const struct frame before = frame_at(pc);
    fixture_unload(&fixture);
    assert_int_equal(frame_at(pc).bci, 0);

    fixture = fixture_load("other");
    assert_string_equal(name_of(frame_at(pc)), "[unknown_native]");
    native_refresh();
    fixture.run(take_sample);
    assert_true(passes_through(walks, "other_hidden;other_outer;fixture_run;"));
    assert_string_equal(name_of(before), "libcopy.so");
}

static void test_file_cut_short_while_loaded(void **state)
{
    struct fixture victim = fixture_load("other"); /* Stays, as unloading it would fault. */
    native_refresh();
    const struct frame before = frame_at((uintptr_t)victim.run);
    assert_int_equal(truncate(victim.path, 0), 0);

    struct registers at = {.pc = (uintptr_t)victim.run + 1, .interrupted = true};
    assert_int_equal(native_step(&at, (struct stack_bounds){0}), NATIVE_LOST);
    assert_string_equal(name_of(before), "libcopy.so");
    unload(state);
    load(state);
    assert_false(native_contains((uintptr_t)victim.run));
    unlink(victim.path);
}

static void *measure_room(void *room)
{
    size_t bytes = 0;
    while (memory_has_stack_room(&(stack_t){0}, bytes + MEMORY_PAGE))
        bytes += MEMORY_PAGE;
    *(size_t *)room = bytes;
    return NULL;
}

static void test_room_ends_at_the_guard_page(void **state)
{
    char *memory = mmap(NULL, 4 * OTHER_STACK_SIZE, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    size_t rooms[2];
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, memory, 4 * OTHER_STACK_SIZE);
    for (size_t i = 0; i < JP_COUNT(rooms); i++) {
        pthread_t thread;
        assert_int_equal(mprotect(memory + i * OTHER_STACK_SIZE, MEMORY_PAGE, PROT_NONE), 0);
        assert_int_equal(pthread_create(&thread, &attributes, measure_room, &rooms[i]), 0);
        pthread_join(thread, NULL);
    }
    assert_int_equal(rooms[0] - rooms[1], OTHER_STACK_SIZE);
    pthread_attr_destroy(&attributes);
    munmap(memory, 4 * OTHER_STACK_SIZE);
}

static void test_room_ends_with_the_alternate_stack(void **state)
{
    const size_t page = MEMORY_PAGE;
    const stack_t around_here = {.ss_sp = (char *)__builtin_frame_address(0) - 2 * page,
                                 .ss_size = 4 * page};
    assert_true(memory_has_stack_room(&around_here, page));
    assert_false(memory_has_stack_room(&around_here, 3 * page));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, load, unload)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_first_thread),
        TEST(test_other_thread),
        cmocka_unit_test_prestate_setup_teardown(test_code_without_unwind_tables, load, unload,
                                                 "no_cfi"),
        TEST(test_every_instruction),
        TEST(test_through_a_signal_handler),
        TEST(test_alternate_stack),
        TEST(test_bounds_end_where_memory_does),
        TEST(test_room_ends_at_the_guard_page),
        TEST(test_room_ends_with_the_alternate_stack),
        TEST(test_library_replaced_behind_its_back),
        TEST(test_file_cut_short_while_loaded),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    fflush(NULL);
    _exit(failed); /* exit() would run the destructors of the library that was cut short. */
}
