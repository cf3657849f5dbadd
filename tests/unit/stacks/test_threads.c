/* The thread registry, read as a handler reads it while threads come, go and change names. */
#include "jvm/threads.h"
#include "support/cost.h"
#include "support/status.h"

#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    WORKERS = 4,
    GENERATIONS = 60,
    RENAMES = 50,
    NAME_LENGTH = 100 /* Longer than any name that the kernel gives. */
};

static _Atomic bool finished;
static _Atomic int wrong_slots;
static _Atomic int torn_names;
static _Atomic int whole_names;

void cost_add_memory(int64_t bytes)
{
}

void status_dropped(const char *what, uint64_t count)
{
    wrong_slots += (int)count;
}

/* A name is one letter repeated, and the letter fixes its length, so a mixture of two shows. */
static void rename_to_letter(struct thread *thread, int letter)
{
    char name[THREAD_NAME_SIZE] = {0};
    memset(name, 'A' + letter, NAME_LENGTH + letter);
    while (!threads_rename_if_unchanged(thread, thread->name_version, name))
        continue;
}

static void check_name(const struct thread *thread)
{
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    if (name[0] < 'A' || name[0] > 'Z')
        return; /* "[unknown]", or the program's name. */
    const size_t length = NAME_LENGTH + name[0] - 'A';
    const char letter[] = {name[0], '\0'};
    if (strlen(name) == length && strspn(name, letter) == length)
        whole_names++;
    else
        torn_names++;
}

static void *live_briefly(void *unused)
{
    struct thread *thread = threads_add((pid_t)syscall(SYS_gettid));
    for (int i = 0; thread && i < RENAMES; i++) {
        rename_to_letter(thread, i % 26);
        wrong_slots += thread_current() != thread;
        check_name(thread);
    }
    if (thread)
        threads_leave_jvm(thread);
    return NULL;
}

static void *read_every_slot(void *unused)
{
    while (!finished) {
        for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
            const pid_t tid = thread_registry.slots[i].tid;
            if (tid)
                check_name(thread_find(tid));
        }
        sched_yield();
    }
    return NULL;
}

static void *scan(void *unused)
{
    while (!finished) {
        threads_scan();
        sched_yield();
    }
    return NULL;
}

static void test_readers_see_their_own_slot_and_whole_names(void **state)
{
    assert_int_equal(threads_init(), 0);
    pthread_t reader;
    pthread_t scanner;
    assert_int_equal(pthread_create(&reader, NULL, read_every_slot, NULL), 0);
    assert_int_equal(pthread_create(&scanner, NULL, scan, NULL), 0);
    for (int generation = 0; generation < GENERATIONS; generation++) {
        pthread_t workers[WORKERS];
        for (int i = 0; i < WORKERS; i++)
            assert_int_equal(pthread_create(&workers[i], NULL, live_briefly, NULL), 0);
        for (int i = 0; i < WORKERS; i++)
            pthread_join(workers[i], NULL);
        threads_scan();
    }
    finished = true;
    pthread_join(reader, NULL);
    pthread_join(scanner, NULL);

    assert_int_equal(wrong_slots, 0);
    assert_int_equal(torn_names, 0);
    assert_true(whole_names > GENERATIONS * WORKERS * RENAMES / 2);
    assert_true(thread_registry.slots_used < GENERATIONS * WORKERS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_readers_see_their_own_slot_and_whole_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
