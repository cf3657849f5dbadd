/* Which method a stack's allocation is blamed on. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "select/query_limits.h"

#define NO_FRAME UINT32_MAX

/* Both are frames of the tree. */
struct site {
    uint32_t frame; /* The innermost of the user's own code, or else the best that the stack has. */
    /* The first such frame further out in which the site's stacks differ, or NO_FRAME. */
    uint32_t caller;
};

/*
 * Sets an entry of `sites` for each node that has weight of its own. `own` has prefixes of frames,
 * each followed by a NUL, and may be empty. Returns 0, -ENOMEM or -E2BIG.
 */
int sites_find(const struct jp_call_tree *tree, const struct jp_buffer *own,
               struct query_limits *limits, struct site *sites);
