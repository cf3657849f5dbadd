/* Merges a selection into a tree, and applies --reverse, --focus and --search to it. */
#pragma once

#include "query/request.h"

struct shaped_tree {
    struct jp_call_tree tree; /* Not yet linked. */
    uint32_t focus;           /* It has no weight if no stack takes that path. */
    uint64_t whole;           /* The selection's total, before --focus and --search. */
};

/*
 * The tree format keeps every stack, since it reports true values around the focus. The others
 * keep the stacks through the focus and, unless they list frames, only those that match the search.
 * Returns 0 or a negative errno; either way the tree is to be freed.
 */
int shape_load(const struct query *query, const struct selection *selection, struct source *source,
               struct shaped_tree *out, struct jp_error *error);

/* Finds or adds in `to` the child of `parent` that has the frame of the node `number` of `from`. */
uint32_t shape_copy_node(const struct jp_call_tree *from, uint32_t number, struct jp_call_tree *to,
                         uint32_t parent);

static inline bool lists_frames(const struct query *query)
{
    return query->format->id == FORMAT_TOP || query->format->id == FORMAT_FRAMES;
}

static inline bool lists_stacks(const struct query *query)
{
    return query->format->id == FORMAT_STACKS || query->format->id == FORMAT_STACKS_JSON;
}

/* Adds the query's stacks to `tree`, as the source sums them or else from its records. */
int shape_merge(const struct stack_query *query, struct source *source, struct jp_call_tree *tree,
                struct jp_error *error);
