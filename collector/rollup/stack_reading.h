/* Sums stacks from rollups and raw records, and says what the rollups' pruning has cost. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "rollup/reading.h"

/* What a frame has in the parts of stacks that rollups cut off; see rollup/profile.h. */
struct cut_sum {
    uint32_t group; /* The node that those stacks grow from. */
    uint32_t frame;
    uint64_t self;
    uint64_t total;
};

/* What pruning has done to a tree. Starts as zeros; the caller frees `frames`. */
struct cuts {
    bool sums_frames; /* The caller sets this to have `frames` filled. */
    uint64_t bound;
    uint64_t pruned;         /* The weight of the stacks that were cut short. */
    struct jp_intern frames; /* Of struct cut_sum. */
    int64_t raw_records;     /* How many would have to be read in place of the pruned rollups. */
};

static inline struct cut_sum *cut_sum_at(const struct cuts *cuts, uint32_t index)
{
    return jp_intern_entry(&cuts->frames, index);
}

/* The tree's number for JP_PRUNED_FRAME, or UINT32_MAX. */
uint32_t find_pruned_frame(const struct jp_call_tree *tree);

/* Adds the query's stacks to `tree`. With `sum_by`, that must be empty, and `cuts` may be NULL. */
int read_stacks(struct source *source, const struct stack_query *query, struct reading *reading,
                struct jp_call_tree *tree, struct cuts *cuts, struct jp_error *error);
