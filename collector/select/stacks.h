/* Merging stacks into a call tree. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "select/source.h"

struct stack_merge {
    const struct stack_query *query;
    struct jp_call_tree *tree;
    struct jp_error *error;
    /* Starts as zeros. Of a level: each process's latest record, by kind and processUuid. */
    struct jp_intern level_keys;
    struct jp_buffer levels;
};

/* A profile that is kept until a later one replaces it. Starts as zeros. */
struct held_profile {
    struct jp_record record;
    size_t held_bytes; /* What the query's limits have been charged for it. */
};

struct stack_weight {
    uint32_t node; /* The stack's leaf in the tree. */
    uint64_t weight;
};

/* Whether a sample's labels can make the query leave it out. */
bool stacks_tests_labels(const struct stack_query *query);
/* Whether the query tests the label with this key, or groups by it. */
bool stacks_reads_label(const struct stack_query *query, const char *key);
/* Whether the query takes the samples that have these labels. */
bool stacks_has_label_set(const struct stack_query *query, struct jp_labels label_set);

/* What the query takes of a block, which needs only its totals. */
uint64_t stacks_sum(const struct stack_query *query, const struct jp_block *block);

/* The keys that stacks_group_node() reads, in turn, from 0; NULL after the last. */
const char *stacks_group_key(const struct stack_query *query, size_t index);
/* The node from which a sample's stack grows: below the frames of `by_kind`, `sum_by` and `by`. */
uint32_t stacks_group_node(const struct stack_query *query, const json_t *fields,
                           struct jp_labels label_set, struct jp_call_tree *tree);

/* Whether the hint `known_nodes` lets stacks end at this node. */
bool stacks_may_end_at(const struct stack_query *query, const struct jp_call_tree *tree,
                       uint32_t node);

/* A record_visitor over a struct stack_merge, for Profile records that are in the selection. */
int stacks_add_record(void *context, const struct jp_record *record);

/* Adds any profile at once. Appends a struct stack_weight to `added` for each selected sample. */
int stacks_add_profile(const struct stack_merge *merge, const struct jp_record *record,
                       struct jp_buffer *added);
/* Replaces what is held. Returns 0 or -E2BIG. */
int stacks_hold(const struct stack_merge *merge, struct held_profile *held,
                const struct jp_record *record);

/* Ends every merge, and adds the records that were held back. Passes on a `result` other than 0. */
int stacks_finish(struct stack_merge *merge, int result);

/* Adds one "root;...;leaf VALUE" line, which it overwrites. Returns 0 or a negative errno. */
int stacks_add_collapsed(const struct stack_merge *merge, char *line);
