/* Which nodes of an unlinked tree a query with a minimum width will show. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "select/source.h"

enum width {
    NARROW,
    NEARLY_SHOWN, /* Treating these as shown saves a round. */
    SHOWN,
};

/* Starts as zeros. The caller frees `of_node`. */
struct widths {
    uint8_t *of_node;
    uint32_t count;
    uint64_t total; /* INT64_MAX if a sum was capped, which cannot be taken apart again. */
};

/*
 * Measures the tree afresh. Returns 1 if a node is shown that was narrow or unknown before, and no
 * sum is capped; or else 0 or -ENOMEM.
 */
int widths_update(struct widths *widths, const struct jp_call_tree *tree,
                  const struct stack_query *query);

static inline enum width widths_of(const struct widths *widths, uint32_t node)
{
    return node < widths->count ? (enum width)widths->of_node[node] : NARROW;
}
