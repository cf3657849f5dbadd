/* The reader's side of the sample table. */
#include "stacks/table.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define BUCKET_BYTES (TABLE_BUCKETS * sizeof(uint32_t))
#define MAX_CAPACITY (1 << 28)
#define WRITER_PATIENCE_POLLS 2000
#define WRITER_POLL_MICROS 500

static size_t half_bytes(uint32_t nodes)
{
    return BUCKET_BYTES + nodes * sizeof(union node);
}

int table_init(struct table *table, struct table_budget *budget)
{
    const int64_t capacity = budget->limit / 2;
    *table = (struct table){
        .capacity = capacity < MAX_CAPACITY ? (uint32_t)capacity : MAX_CAPACITY,
        .budget = budget,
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

const struct table_half *table_retire(struct table *table)
{
    if (!table->retiring)
        atomic_fetch_xor(&table->active, 1);
    table->retiring = true;

    const struct table_half *half = &table->halves[atomic_load(&table->active) ^ 1];
    for (int polls = 0; atomic_load(&half->writers) > 0; polls++) {
        if (polls == WRITER_PATIENCE_POLLS)
            return NULL;
        usleep(WRITER_POLL_MICROS);
    }
    return half;
}

void table_release(struct table *table)
{
    struct table_half *half = &table->halves[atomic_load(&table->active) ^ 1];
    const uint32_t used = atomic_exchange(&half->used, 1);
    /* Giving the pages back zeroes them, unless the process has locked its memory. */
    if (used > 1 && madvise((void *)half->buckets, half_bytes(used), MADV_DONTNEED) != 0)
        memset((void *)half->buckets, 0, half_bytes(used));
    half->tasks = 0;
    half->overflow_weight = 0;
    half->overflow_count = 0;
    atomic_fetch_sub(&table->budget->used, used - 1);
    table->retiring = false;
}

void table_text(const struct table_half *half, uint32_t node, char text[TABLE_MAX_TEXT + 1])
{
    size_t size = 0;
    for (uint32_t at = node; at; at = half->nodes[at].parent)
        size += sizeof(uintptr_t);
    text[size] = '\0';
    for (uint32_t at = node; at; at = half->nodes[at].parent) {
        size -= sizeof(uintptr_t);
        memcpy(text + size, &half->nodes[at].key.id, sizeof(uintptr_t));
    }
}
