/* Sums a selection's stacks into a profile's tree, from data that is fine enough for the query. */
#pragma once

#include "query/query.h"

/* What --focus, --search and trimming do to the tree, and what else the result holds. */
enum profile_view {
    /* The stacks that pass through the focus and match the search, trimmed. */
    VIEW_STACKS,
    /* The same, with the processes and the time that they cover. */
    VIEW_EXPORT,
    /* As an export, but whole and with lines, under a root frame for each kind. */
    VIEW_REPORT,
    /* The path to the focus and what is under it, trimmed, with true totals and the end time. */
    VIEW_TREE,
    /* The stacks through the focus, untrimmed. The search applies to the ranking of their frames.
     */
    VIEW_FRAMES,
    /* The matching stacks, untrimmed and cut to a depth, under a root frame for each process. */
    VIEW_TOP_STACKS,
};

/* A profile's selection, or a diff's baseline. */
struct side {
    struct stack_query stacks;
    struct source *source;
    struct jp_call_tree *tree; /* Starts as zeros, and is left unlinked. */
    struct cuts *cuts;
    size_t skipped;         /* Its part of the query's count, which a second reading replaces. */
    size_t rounded_rollups; /* Likewise. */
};

int sums_read(struct query *query, struct side *sides, size_t count, struct jp_error *error);
