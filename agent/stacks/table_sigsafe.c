/* The writers' side of the sample table. */
#include "stacks/table.h"

#include "jvm/idle_pool.h"
#include "jvm/task_names.h"

#include <string.h>

#define NO_ROOM UINT32_MAX
#define PREFETCHED_FRAMES 16

struct writer {
    struct table *table;
    struct table_half *half;
    bool may_use_reserve;
};

static uint32_t bucket_of(uint32_t parent, struct frame key)
{
    const uint64_t position = (uint64_t)parent << 32 | (uint32_t)key.bci;
    const uint64_t mixed = key.id * UINT64_C(0x9e3779b97f4a7c15) ^ position;
    return (uint32_t)((mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 40) % TABLE_BUCKETS;
}

/* The last sixteenth is reserved, so that samples without room for a stack keep their labels. */
static int64_t usable(const struct writer *writer, int64_t nodes)
{
    return writer->may_use_reserve ? nodes : nodes - nodes / 16;
}

static uint32_t allocate(const struct writer *writer, uint32_t count)
{
    struct table_budget *budget = writer->table->budget;
    if (atomic_load_explicit(&budget->used, memory_order_relaxed) >= usable(writer, budget->limit))
        return NO_ROOM;

    uint32_t first = atomic_load_explicit(&writer->half->used, memory_order_relaxed);
    do {
        if (first + count > usable(writer, writer->table->capacity))
            return NO_ROOM;
    } while (!atomic_compare_exchange_weak_explicit(&writer->half->used, &first, first + count,
                                                    memory_order_relaxed, memory_order_relaxed));
    atomic_fetch_add_explicit(&budget->used, count, memory_order_relaxed);
    return first;
}

static uint32_t find(const union node *nodes, uint32_t from, uint32_t until, uint32_t parent,
                     struct frame key)
{
    for (uint32_t at = from; at != until; at = nodes[at].next) {
        const union node *node = &nodes[at];
        if (node->parent == parent && node->key.id == key.id && node->key.bci == key.bci &&
            node->key.type == key.type)
            return at;
    }
    return 0;
}

/* A node that loses the race to an equal one stays in the array, unlinked and without weight. */
static uint32_t intern(const struct writer *writer, uint32_t parent, struct frame key)
{
    if (parent == NO_ROOM)
        return NO_ROOM;
    union node *nodes = writer->half->nodes;
    _Atomic uint32_t *bucket = &writer->half->buckets[bucket_of(parent, key)];
    uint32_t head = atomic_load_explicit(bucket, memory_order_acquire);
    uint32_t found = find(nodes, head, 0, parent, key);
    if (found)
        return found;

    const uint32_t added = allocate(writer, key.type == NODE_SAMPLE ? 2 : 1);
    if (added == NO_ROOM)
        return NO_ROOM;
    nodes[added].key = key;
    nodes[added].parent = parent;
    while (!found) {
        nodes[added].next = head;
        /* Publishes the node to the acquire above. */
        if (atomic_compare_exchange_strong_explicit(bucket, &head, added, memory_order_acq_rel,
                                                    memory_order_acquire))
            return added;
        found = find(nodes, head, nodes[added].next, parent, key);
    }
    return found;
}

static uint32_t intern_text(const struct writer *writer, const char *text)
{
    const size_t size = strnlen(text, TABLE_MAX_TEXT);
    uint32_t node = 0;
    for (size_t at = 0; at < size; at += sizeof(uintptr_t)) {
        struct frame piece = {.type = NODE_TEXT};
        memcpy(&piece.id, text + at, size - at < sizeof(piece.id) ? size - at : sizeof(piece.id));
        node = intern(writer, node, piece);
    }
    return node;
}

/*
 * Each bucket is a cache miss, and depends on the node before. A path that was added in one go has
 * consecutive nodes, so the buckets ahead can be guessed and fetched side by side.
 */
static void prefetch_path(const struct writer *writer, uint32_t parent, const struct frame *frames,
                          uint32_t count)
{
    for (uint32_t i = 0; i < count && i < PREFETCHED_FRAMES; i++)
        __builtin_prefetch(&writer->half->buckets[bucket_of(parent + i, frames[count - 1 - i])]);
}

static uint32_t intern_stack(const struct writer *writer, const struct sample *sample)
{
    uint32_t node = 0;
    for (uint32_t i = sample->stack.depth; i > 0; i--) {
        if ((sample->stack.depth - i) % PREFETCHED_FRAMES == 1)
            prefetch_path(writer, node, sample->stack.frames, i);
        node = intern(writer, node, sample->stack.frames[i - 1]);
    }
    if (!sample->leaf_class)
        return node;
    const uint32_t name = intern_text(writer, sample->leaf_class);
    if (name == NO_ROOM)
        return NO_ROOM;
    return intern(writer, node, (struct frame){.type = NODE_CLASS, .id = name});
}

/* Each task multiplies the samples, so tasks give way long before stacks or stages have to. */
static uint32_t intern_task(const struct writer *writer, struct spark_task task)
{
    struct table_half *half = writer->half;
    const struct table_budget *budget = writer->table->budget;
    struct frame key = {(int32_t)task.index, NODE_TASK, task.stage};
    if (!writer->may_use_reserve && half->used < writer->table->capacity / 2 &&
        budget->used < budget->limit / 4 * 3) {
        const uint32_t head =
            atomic_load_explicit(&half->buckets[bucket_of(0, key)], memory_order_acquire);
        const uint32_t known = find(half->nodes, head, 0, 0, key);
        if (known)
            return known;
        if (half->tasks < TABLE_MAX_TASKS && half->tasks++ < TABLE_MAX_TASKS)
            return intern(writer, 0, key);
    }
    key.bci = (int32_t)TABLE_OTHER_TASKS;
    return intern(writer, 0, key);
}

/* Spark leaves a finished task's name on its thread, so only the stack tells that it is idle. */
static uint32_t intern_thread(const struct writer *writer, const struct sample *sample)
{
    struct spark_task task;
    if (!spark_task_parse(sample->thread, &task))
        return intern_text(writer, sample->thread);
    return stack_is_between_tasks(sample->stack) ? intern_text(writer, SPARK_POOL_NAME)
                                                 : intern_task(writer, task);
}

static bool add_at(const struct writer *writer, uint32_t leaf, const struct sample *sample)
{
    const uint32_t thread = leaf == NO_ROOM ? NO_ROOM : intern_thread(writer, sample);
    if (thread == NO_ROOM)
        return false;
    if (sample->wait)
        leaf =
            intern(writer, leaf, (struct frame){.type = NODE_WAIT, .id = (uintptr_t)sample->wait});
    const struct frame key = {(int32_t)thread, NODE_SAMPLE, (uintptr_t)sample->state};
    const uint32_t node = intern(writer, leaf, key);
    if (node == NO_ROOM)
        return false;
    union node *totals = &writer->half->nodes[node + 1];
    atomic_fetch_add_explicit(&totals->count, sample->count, memory_order_relaxed);
    /* Publishes the count to move_totals(). */
    atomic_fetch_add_explicit(&totals->weight, sample->weight, memory_order_release);
    const struct frame *owner = &writer->half->nodes[thread].key;
    if (owner->type == NODE_TASK && (uint32_t)owner->bci == TABLE_OTHER_TASKS)
        atomic_fetch_add_explicit(&writer->table->task_labels_dropped, 1, memory_order_relaxed);
    return true;
}

/* Sequentially consistent with table_drain(): it sees this writer, or the writer sees its swap. */
static struct table_half *enter(struct table *table)
{
    for (;;) {
        const uint32_t active = atomic_load(&table->active);
        atomic_fetch_add(&table->halves[active].writers, 1);
        if (atomic_load(&table->active) == active)
            return &table->halves[active];
        atomic_fetch_sub(&table->halves[active].writers, 1);
    }
}

void table_add(struct table *table, const struct sample *sample)
{
    struct writer writer = {.table = table, .half = enter(table)};
    if (!add_at(&writer, intern_stack(&writer, sample), sample)) {
        atomic_fetch_add_explicit(&table->stacks_dropped, 1, memory_order_relaxed);
        writer.may_use_reserve = true;
        if (!add_at(&writer, intern(&writer, 0, frame_marker("[table_full]")), sample)) {
            atomic_fetch_add(&writer.half->overflow_count, sample->count);
            atomic_fetch_add(&writer.half->overflow_weight, sample->weight);
        }
    }
    atomic_fetch_sub(&writer.half->writers, 1);
}
