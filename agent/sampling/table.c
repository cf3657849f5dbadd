/* The reader's side of the sample table. */
#include "sampling/table.h"

#include "jvmpulse/util.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUCKET_BYTES (TABLE_BUCKETS * sizeof(uint32_t))
#define MAX_CAPACITY (1 << 28)
#define MAX_WRITER_POLLS 200
#define WRITER_POLL_MICROS 500

static size_t half_bytes(uint32_t nodes)
{
    return BUCKET_BYTES + nodes * sizeof(union node);
}

int table_init(struct table *table, struct node_pool *pool)
{
    const int64_t capacity = pool->limit / 2;
    *table = (struct table){
        .capacity = capacity < MAX_CAPACITY ? (uint32_t)capacity : MAX_CAPACITY,
        .pool = pool,
    };
    for (int i = 0; i < 2; i++) {
        char *memory = mmap(NULL, half_bytes(table->capacity), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) {
            table_destroy(table);
            return -ENOMEM;
        }
        /* A huge page would make two megabytes resident for the first sample. */
        madvise(memory, half_bytes(table->capacity), MADV_NOHUGEPAGE);
        table->halves[i].buckets = (_Atomic uint32_t *)memory;
        table->halves[i].nodes = (union node *)(memory + BUCKET_BYTES);
        table->halves[i].used = 1;
    }
    return 0;
}

void table_destroy(struct table *table)
{
    for (int i = 0; i < 2; i++) {
        if (table->halves[i].buckets)
            munmap((void *)table->halves[i].buckets, half_bytes(table->capacity));
        table->halves[i].buckets = NULL;
    }
}

static void clear(struct table *table, struct table_half *half)
{
    const uint32_t used = atomic_exchange(&half->used, 1);
    /* Giving the pages back zeroes them, unless the process has locked its memory. */
    if (used > 1 && madvise((void *)half->buckets, half_bytes(used), MADV_DONTNEED) != 0)
        memset((void *)half->buckets, 0, half_bytes(used));
    half->optional_values = 0;
    half->overflow_weight = 0;
    half->overflow_count = 0;
    atomic_fetch_sub(&table->pool->used, used - 1);
}

/* Writers add the count first and the weight last, so no count is left behind without weight. */
static void move_totals(struct table_half *half, uint32_t sample, union node *copies)
{
    union node *totals = &half->nodes[sample + 1];
    const uint64_t weight = atomic_exchange(&totals->weight, 0);
    const uint64_t count = weight ? atomic_exchange(&totals->count, 0) : 0;
    if (weight && copies) {
        copies[sample] = half->nodes[sample];
        copies[sample + 1].weight = weight;
        copies[sample + 1].count = count;
    }
}

/*
 * Moves the weight of a half that still has writers into `copy`, whose nodes keep their numbers.
 *
 * A node that a writer is filling in must not be read, so this follows the buckets, which hold only
 * finished nodes; the others stay zero in the copy, where nothing refers to them. The samples go
 * first: all that a sample refers to was linked before it, so the second pass finds all of that.
 */
static void move_samples(struct table_half *half, struct table_half *copy)
{
    for (uint32_t bucket = 0; bucket < TABLE_BUCKETS; bucket++)
        for (uint32_t at = half->buckets[bucket]; at; at = half->nodes[at].next)
            if (at < copy->used && half->nodes[at].key.type == NODE_SAMPLE)
                move_totals(half, at, copy->nodes);
    for (uint32_t bucket = 0; copy->nodes && bucket < TABLE_BUCKETS; bucket++)
        for (uint32_t at = half->buckets[bucket]; at; at = half->nodes[at].next)
            if (at < copy->used && half->nodes[at].key.type != NODE_SAMPLE)
                memcpy(&copy->nodes[at], &half->nodes[at],
                       node_span(half->nodes[at].key) * sizeof(union node));
    copy->overflow_weight = atomic_exchange(&half->overflow_weight, 0);
    if (copy->overflow_weight)
        copy->overflow_count = atomic_exchange(&half->overflow_count, 0);
}

static bool read_copy(struct table_half *half, table_reader *read, void *context)
{
    const uint32_t used = half->used;
    JP_AUTO_FREE union node *nodes = calloc(used, sizeof(*nodes));
    struct table_half copy = {.nodes = nodes, .used = used};
    move_samples(half, &copy);
    if (nodes)
        read(&copy, context);
    return nodes != NULL;
}

/* Drains a half that no new writer enters. Returns as table_drain() does. */
static int drain_half(struct table *table, struct table_half *half, table_reader *read,
                      void *context)
{
    const uint32_t writers = atomic_load(&half->writers);
    bool was_read = true;
    if (writers > 0 || half->awaits_clearing)
        was_read = read_copy(half, read, context);
    else
        read(half, context);
    half->awaits_clearing = writers > 0;
    if (writers == 0)
        clear(table, half);
    return was_read ? (int)writers : -ENOMEM;
}

int table_drain(struct table *table, table_reader *read, void *context)
{
    struct table_half *current = &table->halves[atomic_load(&table->active)];
    struct table_half *next = &table->halves[atomic_load(&table->active) ^ 1];
    /* If its writer is still stalled, `next` is used again with the nodes that it has. */
    const int stalled_before = next->awaits_clearing ? drain_half(table, next, read, context) : 0;

    atomic_fetch_xor(&table->active, 1);
    for (int polls = 0; polls < MAX_WRITER_POLLS && atomic_load(&current->writers) > 0; polls++)
        usleep(WRITER_POLL_MICROS);
    const int stalled_now = drain_half(table, current, read, context);
    return stalled_before < 0 || stalled_now < 0 ? -ENOMEM : stalled_before + stalled_now;
}
