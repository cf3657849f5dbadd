/* Merging profiles into a rollup, and pruning it. profile.h says what the result promises. */
#pragma once

#include "rollup/profile.h"

struct profile_merge;

/* The result has about `max_nodes` nodes at most. NULL when memory runs out. */
struct profile_merge *profile_merge_create(uint32_t max_nodes);
void profile_merge_destroy(struct profile_merge *merge);

/* Each returns 0 or a negative errno. */
int profile_merge_add_record(struct profile_merge *merge, const struct jp_record *record,
                             struct jp_error *error);
int profile_merge_add_rollup(struct profile_merge *merge, const struct stored_profile *profile);

/* Prunes, and lends the result until the merge is destroyed. NULL when memory runs out. */
const struct stored_profile *profile_merge_finish(struct profile_merge *merge);
