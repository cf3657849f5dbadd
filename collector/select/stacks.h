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

/* Whether the query takes the samples that have these labels. */
bool stacks_has_label_set(const struct stack_query *query, struct jp_labels label_set);

/* The node from which a sample's stack grows: below the frames of `by_kind`, `sum_by` and `by`. */
uint32_t stacks_group_node(const struct stack_query *query, const json_t *fields,
                           struct jp_labels label_set, struct jp_call_tree *tree);

/* A record_visitor over a struct stack_merge, for Profile records that are in the selection. */
int stacks_add_record(void *context, const struct jp_record *record);

/* Ends every merge, and adds the records that were held back. Passes on a `result` other than 0. */
int stacks_finish(struct stack_merge *merge, int result);

/* Adds the query's stacks to `tree`. */
int stacks_read(const struct stack_query *query, struct source *source, struct jp_call_tree *tree,
                struct jp_error *error);

/* Adds one "root;...;leaf VALUE" line, which it overwrites. Returns 0 or a negative errno. */
int stacks_add_collapsed(const struct stack_merge *merge, char *line);
