/* The writers' side of the sample table. */
#include "sampling/table.h"

#include "sampling/pool_tasks.h"

#include <string.h>

#define NO_ROOM UINT32_MAX
#define PREFETCHED_FRAMES 16

struct writer {
    struct table *table;
    struct table_half *half;
    bool may_use_reserve;
    bool has_given_way; /* A label of the sample has lost its value. */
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
    struct node_pool *pool = writer->table->pool;
    if (atomic_load_explicit(&pool->used, memory_order_relaxed) >= usable(writer, pool->limit))
        return NO_ROOM;

    uint32_t first = atomic_load_explicit(&writer->half->used, memory_order_relaxed);
    do {
        if (first + count > usable(writer, writer->table->capacity))
            return NO_ROOM;
    } while (!atomic_compare_exchange_weak_explicit(&writer->half->used, &first, first + count,
                                                    memory_order_relaxed, memory_order_relaxed));
    atomic_fetch_add_explicit(&pool->used, count, memory_order_relaxed);
    return first;
}

static uint32_t find(const union node *nodes, uint32_t from, uint32_t until, uint32_t parent,
                     struct frame key, const char *text)
{
    for (uint32_t at = from; at != until; at = nodes[at].next) {
        const union node *node = &nodes[at];
        if (node->parent == parent && node->key.id == key.id && node->key.bci == key.bci &&
            node->key.type == key.type &&
            (!text || memcmp(node_text(node), text, node_text_size(key)) == 0))
            return at;
    }
    return 0;
}

/*
 * Finds or adds the child of `parent` with this key, and for a NODE_TEXT with this text. If another
 * writer changes the bucket first, only the nodes that it has put in front need to be searched.
 */
static inline __attribute__((always_inline)) uint32_t
intern_node(const struct writer *writer, uint32_t parent, struct frame key, const char *text)
{
    if (parent == NO_ROOM)
        return NO_ROOM;
    union node *nodes = writer->half->nodes;
    _Atomic uint32_t *bucket = &writer->half->buckets[bucket_of(parent, key)];
    uint32_t head = atomic_load_explicit(bucket, memory_order_acquire);
    uint32_t found = find(nodes, head, 0, parent, key, text);
    if (found)
        return found;

    const uint32_t added = allocate(writer, node_span(key));
    if (added == NO_ROOM)
        return NO_ROOM;
    nodes[added].key = key;
    nodes[added].parent = parent;
    if (text) /* Nodes start as zeros, so the NUL is there. */
        memcpy(&nodes[added + 1], text, node_text_size(key));
    while (!found) {
        nodes[added].next = head;
        /* Publishes the node to the acquire above. */
        if (atomic_compare_exchange_strong_explicit(bucket, &head, added, memory_order_acq_rel,
                                                    memory_order_acquire))
            return added;
        found = find(nodes, head, nodes[added].next, parent, key, text);
    }
    return found;
}

static uint32_t intern(const struct writer *writer, uint32_t parent, struct frame key)
{
    return intern_node(writer, parent, key, NULL);
}

static int32_t hash_and_size(const char *bytes, size_t size)
{
    const uint32_t hash = (uint32_t)(hash_bytes(bytes, size) >> (32 + TABLE_TEXT_SIZE_BITS));
    return (int32_t)(hash << TABLE_TEXT_SIZE_BITS | size);
}

static struct frame text_key(const struct label_key *label, const char *text)
{
    return (struct frame){.bci = hash_and_size(text, strnlen(text, TABLE_MAX_TEXT)),
                          .type = NODE_TEXT,
                          .id = (uintptr_t)label};
}

static uint32_t intern_text(const struct writer *writer, uint32_t parent,
                            const struct label_key *label, const char *text)
{
    return intern_node(writer, parent, text_key(label, text), text);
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
    if (sample->stack.depth == 0 && sample->marker)
        node = intern(writer, 0, frame_marker(sample->marker));
    for (uint32_t i = sample->stack.depth; i > 0; i--) {
        if ((sample->stack.depth - i) % PREFETCHED_FRAMES == 1)
            prefetch_path(writer, node, sample->stack.frames, i);
        node = intern(writer, node, sample->stack.frames[i - 1]);
    }
    if (!sample->leaf_class)
        return node;
    const uint32_t name = intern_text(writer, 0, NULL, sample->leaf_class);
    if (name == NO_ROOM)
        return NO_ROOM;
    return intern(writer, node, (struct frame){.type = NODE_CLASS, .id = name});
}

/*
 * Each value of such a label multiplies the samples, so it gives way while half of the table is
 * still free for stacks.
 */
static uint32_t intern_optional(struct writer *writer, uint32_t parent, struct label label)
{
    struct table_half *half = writer->half;
    const struct node_pool *pool = writer->table->pool;
    if (!writer->may_use_reserve && half->used < writer->table->capacity / 2 &&
        pool->used < pool->limit / 4 * 3) {
        const struct frame key = text_key(label.key, label.value);
        const uint32_t head =
            atomic_load_explicit(&half->buckets[bucket_of(parent, key)], memory_order_acquire);
        const uint32_t known = find(half->nodes, head, 0, parent, key, label.value);
        if (known)
            return known;
        /* The first test keeps the count from growing without bound. */
        if (half->optional_values < TABLE_MAX_OPTIONAL_VALUES &&
            half->optional_values++ < TABLE_MAX_OPTIONAL_VALUES)
            return intern_text(writer, parent, label.key, label.value);
    }
    writer->has_given_way = true;
    return intern_text(writer, parent, label.key, LABEL_OTHER);
}

static uint32_t intern_labels(struct writer *writer, const struct sample *sample)
{
    uint32_t node = 0;
    int is_between_tasks = -1; /* The stack is asked only if a label depends on it. */
    struct label label;
    for (size_t offset = 0; node != NO_ROOM && label_set_next(sample->labels, &offset, &label);) {
        if (label.key->ends_with_pool_task && is_between_tasks < 0)
            is_between_tasks = stack_is_between_tasks(sample->stack);
        if (label.key->ends_with_pool_task && is_between_tasks)
            continue;
        node = label.key->gives_way ? intern_optional(writer, node, label)
                                    : intern_text(writer, node, label.key, label.value);
    }
    return node;
}

static uint32_t intern_origin(const struct writer *writer, uint32_t labels, struct origin origin)
{
    if (writer->may_use_reserve)
        origin = origin_without_call(origin);
    if (!origin.java_id && !origin.endpoint)
        return labels;
    const char *bytes = (const char *)&origin;
    const struct frame key = {.bci = hash_and_size(bytes, sizeof(origin)), .type = NODE_ORIGIN};
    return intern_node(writer, labels, key, bytes);
}

static void count_lost_values(const union node *nodes, uint32_t labels)
{
    for (uint32_t at = labels; at; at = nodes[at].parent) {
        const struct label label = node_label(&nodes[at]);
        if (label.key->gives_way && strcmp(label.value, LABEL_OTHER) == 0)
            atomic_fetch_add_explicit(&label.key->gives_way->count, 1, memory_order_relaxed);
    }
}

static bool add_at(struct writer *writer, uint32_t leaf, const struct sample *sample)
{
    const uint32_t labels = leaf == NO_ROOM ? NO_ROOM : intern_labels(writer, sample);
    const uint32_t last = intern_origin(writer, labels, sample->origin);
    if (last == NO_ROOM)
        return false;
    const uint32_t node =
        intern(writer, leaf, (struct frame){.type = NODE_SAMPLE, .bci = (int32_t)last});
    if (node == NO_ROOM)
        return false;
    if (writer->has_given_way)
        count_lost_values(writer->half->nodes, labels);
    union node *totals = &writer->half->nodes[node + 1];
    atomic_fetch_add_explicit(&totals->count, sample->count, memory_order_relaxed);
    /* Publishes the counts above to move_totals(). */
    atomic_fetch_add_explicit(&totals->weight, sample->weight, memory_order_release);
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
