/*
 * A profile's heaviest frames and stacks. A profile that is split by a key may have as many groups
 * as nodes, so a reader ranks one group at a time, and the result holds none of the rankings.
 */
#pragma once

#include "query/profile.h"

struct frame_sum {
    struct weights weights;
    uint32_t on_stack;
    uint32_t heaviest; /* Its node with the largest total. */
};

struct frame_ranking {
    const struct profile *profile;
    bool *matches;
    struct frame_sum *sums; /* By frame. */
    uint32_t *frames;       /* Those with a sum, in the profile's order. */
    size_t count;
    size_t shown; /* Of those, how many the limit allows. */
};

#define AUTO_RANKING __attribute__((cleanup(frame_ranking_free)))
/* Returns 0 or -ENOMEM; either way the ranking is to be freed. */
int frame_ranking_init(struct frame_ranking *ranking, const struct profile *profile);
void frame_ranking_free(struct frame_ranking *ranking);
/* Replaces the ranking with that of the matching frames under the node `top`. */
void rank_frames(struct frame_ranking *ranking, uint32_t top);

/* The least weight of the stacks that match only in the parts that rollups cut off. */
uint64_t weigh_cut_matches(const struct profile *profile, const bool *matches);

struct ranked_stack {
    uint64_t value;
    uint32_t leaf;
    uint32_t position; /* In the order of the frames' names. */
};

/*
 * Fills `stacks`, which has room for every node, with those under `top`, heaviest first. Returns
 * how many the limit allows, counting each that ties with the last one inside the limit.
 */
uint32_t rank_stacks(const struct profile *profile, uint32_t top, struct ranked_stack *stacks);
