/* Labels that no integration knows, on their way from a thread through the table. */
#include "sampling/pool_tasks.h"
#include "sampling/table.h"
#include "sampling/thread_labels.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    WORK_METHOD = 1,
    IDLE_METHOD = 2,
};

static struct label_losses ticket_losses;
static const struct label_key tenant = {.name = "tenant"};
static const struct label_key job = {.name = "job", .ends_with_pool_task = true};
static const struct label_key ticket = {.name = "ticket", .gives_way = &ticket_losses};

static struct node_pool pool;
static struct table table;
static struct thread *thread;

/* The real ones need a JVM. */
bool stack_is_between_tasks(struct stack stack)
{
    return stack.frames[0].id == IDLE_METHOD;
}

void pool_tasks_note_change(JNIEnv *jni, struct thread *its_thread, const struct label_set *former,
                            const struct label_set *next)
{
}

static bool registry_was_free;

static void *use_registry(void *unused)
{
    return threads_add(getpid());
}

static bool registry_is_free(void)
{
    pthread_t other;
    const struct timespec deadline = {.tv_sec = time(NULL) + 5};
    return pthread_create(&other, NULL, use_registry, NULL) == 0 &&
           pthread_timedjoin_np(other, NULL, &deadline) == 0;
}

/* Knows names such as `shard 4`. */
static bool label_name(const char *name, struct label_set *labels)
{
    static const struct label_key shard = {.name = "shard"};
    if (strcmp(name, "slow to parse") == 0)
        registry_was_free = registry_is_free();
    if (strncmp(name, "shard ", strlen("shard ")) != 0)
        return false;
    label_set_add(labels, &thread_label, "indexer");
    label_set_add(labels, &shard, name + strlen("shard "));
    return true;
}

static void rename_to(const char *name)
{
    assert_true(threads_rename_if_unchanged(thread, thread->name_version, name));
}

static void sample_in(uintptr_t method, uint64_t weight)
{
    struct label_set labels;
    thread_labels(thread, &labels);
    struct frame frame = {.type = FRAME_METHOD_ID, .id = method};
    table_add(&table, &(struct sample){
                          .stack = {&frame, 1}, .labels = &labels, .weight = weight, .count = 1});
}

/* Writes a line such as `thread=main tenant=a 3` for each sample, in the order of their arrival. */
static void describe_half(const struct table_half *half, void *file)
{
    for (uint32_t i = 1; i < half->used; i += node_span(half->nodes[i].key)) {
        const union node *node = &half->nodes[i];
        if (node->key.type != NODE_SAMPLE)
            continue;
        struct label labels[LABEL_SET_MAX_LABELS];
        size_t count = 0;
        for (uint32_t at = (uint32_t)node->key.bci; at; at = half->nodes[at].parent)
            labels[count++] = node_label(&half->nodes[at]);
        while (count-- > 0)
            fprintf(file, "%s=%s ", labels[count].key->name, labels[count].value);
        if (half->nodes[node->parent].key.type == FRAME_MARKER)
            fprintf(file, "%s ", (const char *)half->nodes[node->parent].key.id);
        fprintf(file, "%d\n", (int)node[1].weight);
    }
}

/* Valid until the next call. */
static const char *drain(void)
{
    static char *text;
    free(text);
    size_t size;
    FILE *file = open_memstream(&text, &size);
    assert_int_equal(table_drain(&table, describe_half, file), 0);
    assert_int_equal(fclose(file), 0);
    return text;
}

static int set_up(void **state)
{
    thread_set_label(thread, &tenant, NULL);
    thread_set_label(thread, &job, NULL);
    thread_set_label(thread, &ticket, NULL);
    rename_to("pool-1-thread-3");
    ticket_losses.count = 0;
    pool = (struct node_pool){.limit = 40000};
    return table_init(&table, &pool);
}

static int tear_down(void **state)
{
    table_destroy(&table);
    return 0;
}

static void several_labels_change_in_one_write(void **state)
{
    thread_set_label(thread, &ticket, "1");
    const uint32_t version = thread->labels_version;
    thread_set_labels(thread, (struct label[]){{&tenant, "a"}, {&ticket, NULL}, {&job, "7"}}, 3);
    assert_int_equal(thread->labels_version, version + 2);
    sample_in(WORK_METHOD, 1);
    assert_string_equal(drain(), "thread=pool-thread tenant=a job=7 1\n");
}

static void a_label_of_the_context_travels_and_outlasts_a_rename(void **state)
{
    sample_in(WORK_METHOD, 1);
    thread_set_label(thread, &tenant, "a");
    sample_in(WORK_METHOD, 2);
    thread_set_label(thread, &tenant, "b");
    sample_in(WORK_METHOD, 4);
    rename_to("shard 4");
    sample_in(WORK_METHOD, 8);
    rename_to("pool-1-thread-9");
    thread_set_label(thread, &tenant, "a");
    sample_in(WORK_METHOD, 16);
    thread_set_label(thread, &tenant, NULL);
    sample_in(WORK_METHOD, 32);
    assert_string_equal(drain(), "thread=pool-thread 33\n"
                                 "thread=pool-thread tenant=a 18\n"
                                 "thread=pool-thread tenant=b 4\n"
                                 "thread=indexer shard=4 tenant=b 8\n");
}

static void parsing_a_name_holds_up_no_other_thread(void **state)
{
    rename_to("slow to parse");
    assert_true(registry_was_free);
    sample_in(WORK_METHOD, 1);
    assert_string_equal(drain(), "thread=slow to parse 1\n");
}

static void an_idle_thread_loses_only_the_labels_of_its_task(void **state)
{
    thread_set_label(thread, &job, "7");
    thread_set_label(thread, &tenant, "a");
    sample_in(WORK_METHOD, 1);
    sample_in(IDLE_METHOD, 2);
    assert_string_equal(drain(), "thread=pool-thread job=7 tenant=a 1\n"
                                 "thread=pool-thread tenant=a 2\n");
}

static void sample_ticket(int number)
{
    char value[16];
    snprintf(value, sizeof value, "%d", number);
    thread_set_label(thread, &ticket, value);
    sample_in(WORK_METHOD, 1);
}

static void a_label_with_many_values_gives_way_for_one_window(void **state)
{
    thread_set_label(thread, &tenant, "a");
    for (int i = 0; i < TABLE_MAX_OPTIONAL_VALUES + 25; i++)
        sample_ticket(i);
    sample_ticket(3);
    const char *text = drain();
    assert_non_null(strstr(text, " tenant=a ticket=3 2\n"));
    assert_non_null(strstr(text, " ticket=999 1\nthread=pool-thread tenant=a ticket=[other] 25\n"));
    assert_int_equal(ticket_losses.count, 25);

    sample_ticket(5000);
    assert_string_equal(drain(), "thread=pool-thread tenant=a ticket=5000 1\n");
}

static void a_full_table_keeps_the_labels(void **state)
{
    for (uintptr_t method = 100; table.stacks_dropped == 0; method++)
        sample_in(method, 1);
    thread_set_label(thread, &tenant, "late");
    sample_ticket(1);
    assert_non_null(strstr(drain(), " tenant=late ticket=[other] [table_full] 1\n"));
    assert_int_equal(ticket_losses.count, 1);
}

static void a_label_without_room_is_counted(void **state)
{
    char value[LABEL_SET_BYTES] = {0};
    memset(value, 'x', sizeof(value) - 1);
    thread_set_label(thread, &tenant, value);
    sample_in(WORK_METHOD, 1);
    assert_string_equal(drain(), "thread=pool-thread 1\n");
    assert_int_equal(oversized_labels.count, 1);
}

static _Atomic bool writers_stop;

/* A value's first letter fixes its length, so a mixture of two shows. */
static void *write_values(void *key)
{
    for (int i = 0; !writers_stop; i = (i + 1) % 26) {
        char value[64] = {0};
        memset(value, 'a' + i, 30 + i);
        thread_set_label(thread, key, value);
        usleep(1);
    }
    return NULL;
}

static void readers_see_whole_sets_while_two_writers_race(void **state)
{
    pthread_t writers[2];
    assert_int_equal(pthread_create(&writers[0], NULL, write_values, (void *)&tenant), 0);
    assert_int_equal(pthread_create(&writers[1], NULL, write_values, (void *)&job), 0);
    const uint32_t last_version = thread->labels_version + 4000;
    int wrong_values = 0;
    while (thread->labels_version < last_version) {
        struct label_set labels;
        struct label label;
        thread_labels(thread, &labels);
        for (size_t offset = 0; label_set_next(&labels, &offset, &label);)
            wrong_values +=
                label.key != &thread_label &&
                strspn(label.value, (char[]){*label.value, 0}) != 30U + *label.value - 'a';
    }
    writers_stop = true;
    pthread_join(writers[0], NULL);
    pthread_join(writers[1], NULL);
    assert_int_equal(wrong_values, 0);
}

#define LABELS_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LABELS_TEST(a_label_of_the_context_travels_and_outlasts_a_rename),
        LABELS_TEST(several_labels_change_in_one_write),
        LABELS_TEST(parsing_a_name_holds_up_no_other_thread),
        LABELS_TEST(an_idle_thread_loses_only_the_labels_of_its_task),
        LABELS_TEST(a_label_with_many_values_gives_way_for_one_window),
        LABELS_TEST(a_full_table_keeps_the_labels),
        LABELS_TEST(a_label_without_room_is_counted),
        LABELS_TEST(readers_see_whole_sets_while_two_writers_race),
    };
    static const struct thread_labeler labeler = {.label_name = label_name};
    thread_labels_init(&labeler);
    thread = threads_init() == 0 ? threads_add(getpid()) : NULL;
    return thread ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
}
