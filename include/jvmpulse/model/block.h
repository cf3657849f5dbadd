/*
 * A block holds the samples of one kind over one span of time. The agent drains a table into one,
 * every format is written from one, and every query reads them.
 *
 *     samples ---> label_sets      totals has an entry for each label set
 *        |
 *        +-------> nodes --+--> frames
 *                    ^-----+ parent
 *
 * Every index is in range, a node's parent precedes it, and all text is valid UTF-8.
 */
#pragma once

#include "jvmpulse/intern.h"
#include "jvmpulse/model/kind.h"
#include "jvmpulse/model/labels.h"

/* The node above all stacks. It has no frame. */
#define JP_BLOCK_ROOT 0
/* What queries call the stack of a sample that is at the root. */
#define JP_NO_STACK_FRAME "[no_stack]"
/* The leaf that stands for the rest of the stacks that a rollup has cut short. */
#define JP_PRUNED_FRAME "[pruned]"

enum jp_frame_type {
    JP_FRAME_JAVA = 'j',
    JP_FRAME_NATIVE = 'n',
    JP_FRAME_JVM = 'v',
    JP_FRAME_KERNEL = 'k',
    JP_FRAME_CLASS = 'c',  /* The leaf of a lock or allocation stack. */
    JP_FRAME_MARKER = 'm', /* Bracketed, such as [truncated]. */
};

struct jp_node {
    uint32_t parent;
    uint32_t frame;
    uint32_t line; /* 0 if unknown. */
};

/* All observations of one stack with one label set. */
struct jp_sample {
    uint32_t node; /* The stack's leaf. */
    uint32_t label_set;
    uint64_t weight;
    uint64_t count;
};

struct jp_totals {
    uint64_t weight;
    uint64_t count;
};

struct jp_block {
    struct jp_kind kind; /* Its texts are borrowed. Only name and unit are sure to be there. */
    int64_t start_millis;
    int64_t end_millis;
    int64_t period; /* Between samples, in the kind's unit. Weights already include it. */

    /* The columns. Read their `count`, and their entries through the functions below. */
    struct jp_intern frames; /* The type's letter, then the name. */
    struct jp_intern label_sets;
    struct jp_intern nodes;
    struct jp_intern samples;
    struct jp_buffer totals;

    struct jp_buffer scratch;
};

#define JP_AUTO_BLOCK __attribute__((cleanup(jp_block_free)))

/* Makes an empty block. {0} may be freed too. */
void jp_block_init(struct jp_block *block, const struct jp_kind *kind);
void jp_block_free(struct jp_block *block);
/* Whether memory has run out in any call. The block is then incomplete, and only to be freed. */
bool jp_block_failed(const struct jp_block *block);

/* Each returns the index of an equal entry, adding one if there is none. Text may be any bytes. */
uint32_t jp_block_add_frame(struct jp_block *block, const char *name, enum jp_frame_type type);
uint32_t jp_block_add_node(struct jp_block *block, uint32_t parent, uint32_t frame, uint32_t line);
uint32_t jp_block_add_labels(struct jp_block *block, const struct jp_label *labels, size_t count);
uint32_t jp_block_add_label_set(struct jp_block *block, struct jp_labels labels);
/* Adds to the sample with this leaf and label set. Sums stop at INT64_MAX. */
void jp_block_add_sample(struct jp_block *block, struct jp_sample sample);

/* Copies stacks from one block to another, each node once. The caller sets the first three. */
struct jp_stack_copier {
    const struct jp_block *from;
    struct jp_block *to;
    bool keeps_lines;
    uint32_t *copies; /* For each node of `from`, or 0. Room for one stack follows. */
};

#define JP_AUTO_COPIER __attribute__((cleanup(jp_stack_copier_free)))

/* Returns the copy's leaf. If memory runs out, `to` has failed. */
uint32_t jp_copy_stack(struct jp_stack_copier *copier, uint32_t leaf);
void jp_stack_copier_free(struct jp_stack_copier *copier);

static inline const char *jp_block_frame_name(const struct jp_block *block, uint32_t frame)
{
    return (const char *)jp_intern_entry(&block->frames, frame) + 1;
}

static inline size_t jp_block_frame_size(const struct jp_block *block, uint32_t frame)
{
    return jp_intern_key_size(&block->frames, frame) - 1;
}

static inline enum jp_frame_type jp_block_frame_type(const struct jp_block *block, uint32_t frame)
{
    return (enum jp_frame_type) * (const char *)jp_intern_entry(&block->frames, frame);
}

static inline struct jp_labels jp_block_labels(const struct jp_block *block, uint32_t label_set)
{
    return (struct jp_labels){jp_intern_entry(&block->label_sets, label_set),
                              jp_intern_key_size(&block->label_sets, label_set)};
}

static inline struct jp_totals *jp_block_totals(const struct jp_block *block, uint32_t label_set)
{
    return (struct jp_totals *)block->totals.data + label_set;
}

static inline const struct jp_node *jp_block_node(const struct jp_block *block, size_t node)
{
    return (const struct jp_node *)block->nodes.entries.data + node;
}

static inline const struct jp_sample *jp_block_sample(const struct jp_block *block, size_t sample)
{
    return (const struct jp_sample *)block->samples.entries.data + sample;
}

static inline void jp_totals_add(struct jp_totals *totals, const struct jp_sample *sample)
{
    totals->weight = jp_add_capped(totals->weight, sample->weight);
    totals->count = jp_add_capped(totals->count, sample->count);
}
