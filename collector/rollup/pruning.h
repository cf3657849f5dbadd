/* The tree of a rollup while it is built: stacks merged by frame name, with their label sets. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "rollup/profile.h"

struct rollup_tree {
    struct jp_call_tree calls; /* Never linked. Its weights are in `samples`. */
    struct jp_intern label_sets;
    struct jp_intern samples;    /* Of struct jp_sample. */
    struct jp_buffer cut_frames; /* Until pruning, several may have the same frame and label set. */
};

void rollup_tree_init(struct rollup_tree *tree);
void rollup_tree_free(struct rollup_tree *tree);

/* These return 0 or -ENOMEM. */
int rollup_tree_add_totals(struct rollup_tree *tree, const struct jp_block *block);
int rollup_tree_add(struct rollup_tree *tree, const struct jp_block *stacks,
                    const struct jp_buffer *cut_frames);
/*
 * Keeps the heaviest `max_nodes` nodes and a part as many cut frames, takes the labels with those
 * keys off the samples, and adds to `*bound` what this costs.
 */
int rollup_tree_prune(struct rollup_tree *tree, uint32_t max_nodes,
                      const struct jp_intern *dropped_keys, uint64_t *bound);

/* How many samples would be left without the labels that have these keys. */
size_t rollup_tree_samples_without(const struct rollup_tree *tree, const char *const *keys,
                                   size_t count);

/* Fills an empty block, which may fail, and an empty buffer. The tree is then only to be freed. */
void rollup_tree_move(struct rollup_tree *tree, struct jp_block *stacks,
                      struct jp_buffer *cut_frames);
