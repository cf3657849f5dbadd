#include "stacks/table.h"

#include <pthread.h>
#include <signal.h>
#include <string.h>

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

static struct table_budget budget;
static struct table table;
static _Atomic int writers_left;
static _Atomic uint64_t weight_added;

/* The weight is the sum of the frames' ids, so a reader can tell a stack that was mixed up. */
static void add_stack(uint64_t seed, unsigned variety)
{
    struct frame frames[DEPTH];
    struct sample sample = {.stack = {frames, DEPTH}, .thread = "a long thread name", .count = 1};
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
    char thread[TABLE_MAX_TEXT + 1];
    table_text(half, (uint32_t)node->key.bci, thread);
    assert_string_equal(thread, "a long thread name");
    if (half->nodes[node->parent].key.type == FRAME_MARKER) {
        out->weight_without_stack += sums->weight;
        return;
    }
    uint64_t ids = 0;
    for (uint32_t at = node->parent; at; at = half->nodes[at].parent)
        ids += half->nodes[at].key.id;
    assert_int_equal(sums->weight, ids * sums->count);
}

static void drain(struct totals *out)
{
    const struct table_half *half = table_retire(&table);
    if (!half)
        return;
    assert_true(half->used <= table.capacity);
    for (uint32_t i = 1; i < half->used; i++)
        if (half->nodes[i].key.type == NODE_SAMPLE)
            read_sample(half, &half->nodes[i++], out);
    out->weight += half->overflow_weight;
    out->weight_without_stack += half->overflow_weight;
    table_release(&table);
}

static int set_up(void **state)
{
    budget = (struct table_budget){.limit = 20000};
    weight_added = 0;
    return table_init(&table, &budget);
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
    assert_int_equal(budget.used, 0);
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
    assert_int_equal(budget.used, 0);
}

#define TABLE_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TABLE_TEST(equal_stacks_share_an_entry_until_drained),
        TABLE_TEST(a_full_table_keeps_the_weight_and_counts_the_loss),
        TABLE_TEST(nothing_is_lost_while_threads_and_handlers_race_the_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
