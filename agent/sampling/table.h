/*
 * The samples of one kind of profile: a preallocated, lock-free prefix tree in two halves. Any
 * number of threads and signal handlers add to one half while a single reader empties the other.
 *
 * A half interns stacks and label sets alike, as paths from the root. So within a window one node
 * number stands for a whole stack or a whole label set, and nothing outlives the window.
 *
 *     root -+- main --- run --- work --- SAMPLE [weight, count]
 *           |                              : its label set
 *           +- TEXT thread=pool --- TEXT state=RUNNABLE
 *
 * Invariants:
 *  - A node is found through a hash bucket, by its parent and its key. A writer fills in a node and
 *    its text, and then links it at the head of its bucket with one compare-and-swap. Once linked,
 *    it never changes or moves; only a sample's totals grow.
 *  - Whatever a node refers to was linked before it, and has a lower number.
 *  - Of two writers that add equal nodes at once, one wins. The other's node stays in the array,
 *    complete but unlinked, and nothing refers to it.
 *  - A writer counts itself in `writers` before it touches a half. The reader clears a half only
 *    after it has turned writers to the other one and has seen that count at zero.
 *  - No weight is lost. As room runs out, first the labels that give way lose their values, then
 *    stacks become [table_full] with their labels and endpoint, and last the weight goes to
 *    `overflow_weight`.
 */
#pragma once

#include "sampling/labels.h"
#include "sampling/origin.h"
#include "stacks/frame.h"

#define TABLE_BUCKETS 32768
/* Longer texts are cut. */
#define TABLE_MAX_TEXT 512
#define TABLE_TEXT_SIZE_BITS 10
/* A half tells apart this many values of the labels that give way. */
#define TABLE_MAX_OPTIONAL_VALUES 1000

struct sample {
    struct stack stack;
    const char *marker;             /* A literal that stands in for an empty stack, or NULL. */
    const char *leaf_class;         /* A class signature that ends the stack, or NULL. */
    const struct label_set *labels; /* NULL if there are none. */
    struct origin origin;
    uint64_t weight;
    uint64_t count;
};

/* Besides frames, the tree holds texts and the samples themselves. */
enum node_type {
    /*
     * id: a label's key, or 0 for a class signature; bci: a hash of the text, above its size. The
     * text and a NUL follow the node. A label's parent is the label before it in its set.
     */
    NODE_TEXT = FRAME_TYPES,
    NODE_CLASS,  /* id: the text node of a class signature */
    NODE_ORIGIN, /* As a text, with the bytes of a struct origin. It follows the last label. */
    NODE_SAMPLE, /* bci: the node of its origin or last label, or 0. Its totals follow the node. */
};

/* Node 0 is the root. */
union node {
    struct {
        struct frame key;
        uint32_t parent;
        uint32_t next; /* In the same bucket. */
    };
    struct {
        _Atomic uint64_t weight;
        _Atomic uint64_t count;
    };
};

static inline uint32_t node_text_size(struct frame key)
{
    return (uint32_t)key.bci % (1 << TABLE_TEXT_SIZE_BITS);
}

/* How many places of the array a node takes, with the text or totals that follow it. */
static inline uint32_t node_span(struct frame key)
{
    if (key.type == NODE_TEXT || key.type == NODE_ORIGIN)
        return 2 + node_text_size(key) / sizeof(union node);
    return key.type == NODE_SAMPLE ? 2 : 1;
}

static inline const char *node_text(const union node *node)
{
    return (const char *)(node + 1);
}

static inline struct label node_label(const union node *node)
{
    return (struct label){(const struct label_key *)node->key.id, node_text(node)};
}

static inline struct origin node_origin(const union node *node)
{
    struct origin origin;
    memcpy(&origin, node + 1, sizeof(origin));
    return origin;
}

struct table_half {
    _Atomic uint32_t *buckets;
    union node *nodes;
    _Atomic uint32_t used;
    _Atomic uint32_t writers;
    _Atomic uint32_t optional_values;
    /* Samples for which not even a [table_full] node was left. */
    _Atomic uint64_t overflow_weight;
    _Atomic uint64_t overflow_count;
    bool awaits_clearing; /* The reader's: a stalled writer kept the last drain from clearing it. */
};

/* The number of nodes that several tables share. No table gets more than half. */
struct node_pool {
    int64_t limit;
    _Atomic int64_t used;
};

struct table {
    struct table_half halves[2];
    _Atomic uint32_t active;
    uint32_t capacity;
    struct node_pool *pool;
    _Atomic uint64_t stacks_dropped;
};

/* Reserves address space; memory is used as samples arrive. Returns 0 or -ENOMEM. */
int table_init(struct table *table, struct node_pool *pool);
void table_destroy(struct table *table);

/* Signal-safe. */
void table_add(struct table *table, const struct sample *sample);

/* Nobody writes to `half` during the call, and it is gone afterwards. */
typedef void table_reader(const struct table_half *half, void *context);

/*
 * Passes every sample whose table_add() has returned to `read`, in one or two calls, and removes
 * them. A writer that is stalled inside table_add() delays this by 0.1 s, and holds back no sample
 * but its own. Returns the number of such writers, or -ENOMEM if samples were removed unread.
 */
int table_drain(struct table *table, table_reader *read, void *context);
