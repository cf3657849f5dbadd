/*
 * The samples of one kind of profile: a preallocated, lock-free prefix tree in two halves. Any
 * number of threads and signal handlers add to one half while a single reader empties the other.
 */
#pragma once

#include "stacks/frame.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define TABLE_BUCKETS 32768
#define TABLE_MAX_TEXT 512
/* A half tells this many of Spark's tasks apart. The rest share TABLE_OTHER_TASKS in each stage. */
#define TABLE_MAX_TASKS 1000
#define TABLE_OTHER_TASKS UINT32_MAX

struct sample {
    struct stack stack;
    const char *leaf_class; /* A class signature that ends the stack, or NULL. */
    const char *thread;     /* The thread's name. */
    const char *state;      /* A string literal, or NULL. */
    const char *wait;       /* A string literal, or NULL. */
    uint64_t weight;
    uint64_t count;
};

/* Besides frames, the tree holds text and the samples themselves. */
enum node_type {
    NODE_TEXT = FRAME_TYPES, /* id: eight bytes that follow the parent's */
    NODE_CLASS,              /* id: the last text node of a class signature */
    NODE_WAIT,               /* id: the wait of the samples under it */
    NODE_SAMPLE,             /* id: the state; bci: the thread's last text node, or a task */
    NODE_TASK,               /* id: the stage; bci: the task's index */
};

/* Node 0 is the root. A parent precedes its children, and a sample's totals follow the sample. */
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

struct table_half {
    _Atomic uint32_t *buckets;
    union node *nodes;
    _Atomic uint32_t used;
    _Atomic uint32_t writers;
    _Atomic uint32_t tasks;
    /* Samples for which not even a [table_full] node was left. */
    _Atomic uint64_t overflow_weight;
    _Atomic uint64_t overflow_count;
    bool awaits_clearing; /* The reader's: a stalled writer kept the last drain from clearing it. */
};

/* The nodes that several tables share. No table gets more than half. */
struct table_budget {
    int64_t limit;
    _Atomic int64_t used;
};

struct table {
    struct table_half halves[2];
    _Atomic uint32_t active;
    uint32_t capacity;
    struct table_budget *budget;
    _Atomic uint64_t stacks_dropped;
    _Atomic uint64_t task_labels_dropped;
};

/* Reserves address space; memory is used as samples arrive. Returns 0 or -ENOMEM. */
int table_init(struct table *table, struct table_budget *budget);
void table_destroy(struct table *table);

/* Signal-safe. When the table is full, the weight is kept under [table_full]. */
void table_add(struct table *table, const struct sample *sample);

/* Nobody writes to `half` during the call, and it is gone afterwards. */
typedef void table_reader(const struct table_half *half, void *context);

/*
 * Passes every sample whose table_add() has returned to `read`, in one or two calls, and removes
 * them. A writer that is stalled inside table_add() delays this by 0.1 s, and holds back no sample
 * but its own. Returns the number of such writers, or -ENOMEM if samples were removed unread.
 */
int table_drain(struct table *table, table_reader *read, void *context);

/* Reads the text that ends in `node`. */
void table_text(const struct table_half *half, uint32_t node, char text[TABLE_MAX_TEXT + 1]);
