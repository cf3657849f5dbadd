#include "sampling/pool_tasks.h"
#include "sampling/table.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    DEPTH = 6,
    WRITERS = 4,
    SAMPLES_EACH = 40000
};

struct totals {
    uint64_t weight;
    uint64_t weight_without_stack;
    uint64_t entries;
};

static struct node_pool pool;
static struct table table;
static const struct label_key thread_key = {.name = "thread"};
static struct label_set labels;
static _Atomic int writers_left;
static _Atomic uint64_t weight_added;

/* The real one reads the JVM's methods. */
bool stack_is_between_tasks(struct stack stack)
{
    return false;
}

/* The weight is the sum of the frames' ids, so a reader can tell a stack that was mixed up. */
static void add_stack(uint64_t seed, unsigned variety)
{
    struct frame frames[DEPTH];
    struct sample sample = {.stack = {frames, DEPTH}, .labels = &labels, .count = 1};
    for (int i = 0; i < DEPTH; i++, seed /= variety) {
        frames[i] = (struct frame){.type = FRAME_JAVA, .id = 1 + seed % variety};
        sample.weight += frames[i].id;
    }
    table_add(&table, &sample);
    weight_added += sample.weight;
}

static void read_sample(const struct table_half *half, const union node *node, struct totals *out)
{
    const union node *sums = node + 1;
    out->weight += sums->weight;
    out->entries += sums->weight > 0;
    assert_string_equal(node_text(&half->nodes[node->key.bci]), "a long thread name");
    if (half->nodes[node->parent].key.type == FRAME_MARKER) {
        out->weight_without_stack += sums->weight;
        return;
    }
    uint64_t ids = 0;
    for (uint32_t at = node->parent; at; at = half->nodes[at].parent)
        ids += half->nodes[at].key.id;
    assert_int_equal(sums->weight, ids * sums->count);
}

static void read_half(const struct table_half *half, void *context)
{
    struct totals *out = context;
    assert_true(half->used <= table.capacity);
    for (uint32_t i = 1; i < half->used; i += node_span(half->nodes[i].key))
        if (half->nodes[i].key.type == NODE_SAMPLE)
            read_sample(half, &half->nodes[i], out);
    out->weight += half->overflow_weight;
    out->weight_without_stack += half->overflow_weight;
}

static int drain(struct totals *out)
{
    return table_drain(&table, read_half, out);
}

static int set_up(void **state)
{
    pool = (struct node_pool){.limit = 20000};
    weight_added = 0;
    labels.size = 0;
    label_set_add(&labels, &thread_key, "a long thread name");
    return table_init(&table, &pool);
}

static int tear_down(void **state)
{
    table_destroy(&table);
    return 0;
}

static void equal_stacks_share_an_entry_until_drained(void **state)
{
    for (int i = 0; i < 640; i++)
        add_stack(i, 2);
    struct totals first = {0};
    drain(&first);
    assert_int_equal(first.entries, 1 << DEPTH);
    assert_int_equal(first.weight, weight_added);
    assert_int_equal(first.weight_without_stack, 0);

    struct totals later = {0};
    drain(&later);
    drain(&later);
    assert_int_equal(later.weight, 0);
    assert_int_equal(pool.used, 0);
}

static void a_full_table_keeps_the_weight_and_counts_the_loss(void **state)
{
    for (int i = 0; i < 1000000; i++)
        add_stack(i, 10);
    assert_in_range(table.stacks_dropped, 990000, 1000000);
    struct totals totals = {0};
    drain(&totals);
    assert_int_equal(totals.weight, weight_added);
    assert_true(totals.weight_without_stack > totals.weight / 10 * 9);
}

static void add_from_handler(int signo)
{
    add_stack(weight_added, 5);
}

static void *write_samples(void *unused)
{
    for (int i = 0; i < SAMPLES_EACH; i++)
        add_stack(i, 5);
    writers_left--;
    return NULL;
}

static void nothing_is_lost_while_threads_and_handlers_race_the_reader(void **state)
{
    assert_int_equal(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = add_from_handler}, NULL),
                     0);
    pthread_t writers[WRITERS];
    writers_left = WRITERS;
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(pthread_create(&writers[i], NULL, write_samples, NULL), 0);

    struct totals totals = {0};
    for (unsigned round = 0; writers_left > 0; round++) {
        pthread_kill(writers[round % WRITERS], SIGUSR1);
        drain(&totals);
    }
    for (int i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
    drain(&totals);
    drain(&totals);
    assert_int_equal(totals.weight, weight_added);
    assert_int_equal(pool.used, 0);
}

enum {
    STALLED_WEIGHT = 7 * DEPTH
};
static void *stalling_page;
static _Atomic bool writer_is_stalled;
static _Atomic bool writer_may_go_on;

static void stall_on_fault(int signo)
{
    writer_is_stalled = true;
    while (!writer_may_go_on)
        usleep(1000);
    mprotect(stalling_page, 1, PROT_READ);
}

/* The labels are unreadable at first, so this stalls with its stack in the tree. */
static void *write_stalling_sample(void *unused)
{
    struct frame frames[DEPTH];
    for (int i = 0; i < DEPTH; i++)
        frames[i] = (struct frame){.type = FRAME_JAVA, .id = STALLED_WEIGHT / DEPTH};
    const struct sample sample = {
        .stack = {frames, DEPTH}, .labels = stalling_page, .weight = STALLED_WEIGHT, .count = 1};
    table_add(&table, &sample);
    return NULL;
}

static pthread_t start_stalled_writer(void)
{
    stalling_page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(stalling_page, &labels, sizeof(labels));
    assert_int_equal(mprotect(stalling_page, 1, PROT_NONE), 0);
    assert_int_equal(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = stall_on_fault}, NULL),
                     0);
    writer_is_stalled = writer_may_go_on = false;
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, write_stalling_sample, NULL), 0);
    while (!writer_is_stalled)
        usleep(1000);
    return writer;
}

static void expect_window(int samples, uint64_t late_weight, int stalled_writers)
{
    weight_added = 0;
    for (int i = 0; i < samples; i++)
        add_stack(i, 3);
    struct totals window = {0};
    assert_int_equal(drain(&window), stalled_writers);
    assert_int_equal(window.weight, weight_added + late_weight);
    assert_int_equal(window.weight_without_stack, 0);
}

static void a_stalled_writer_holds_back_only_its_own_sample(void **state)
{
    for (int stalled_windows = 1; stalled_windows <= 3; stalled_windows++) {
        const pthread_t writer = start_stalled_writer();
        for (int i = 1; i <= stalled_windows; i++)
            expect_window(100 * i, 0, 1);
        writer_may_go_on = true;
        pthread_join(writer, NULL);
        munmap(stalling_page, 1);

        expect_window(50, STALLED_WEIGHT, 0);
        assert_int_equal(pool.used, 0);
        expect_window(10, 0, 0);
    }
}

#define TABLE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(equal_stacks_share_an_entry_until_drained),
        TABLE_TEST(a_full_table_keeps_the_weight_and_counts_the_loss),
        TABLE_TEST(nothing_is_lost_while_threads_and_handlers_race_the_reader),
        TABLE_TEST(a_stalled_writer_holds_back_only_its_own_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
