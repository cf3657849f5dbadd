/*
 * Rollups are read first wherever they may help, and raw records after them in two cases.
 *
 * With --resolution auto, a result whose bound is large against what it shows is summed again from
 * raw records, unless there are too many.
 *
 * An exact flame graph shows a few thousand of what may be many millions of nodes. The rollups tell
 * which those are likely to be, so the raw stacks are followed only to the first node beyond them.
 * Should one of those turn out wide enough to be shown, the stacks are summed whole after all.
 */
#include "query/sums.h"

#include "select/stacks.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define NO_NODE UINT32_MAX
/* A bound of up to this share of what is shown needs no finer data. */
#define GOOD_BOUND_SHARE 0.05
/* So many raw records take some seconds for a zoom, or some hundred MiB as a whole tree. */
#define MAX_ZOOM_RECORDS 10000
#define MAX_WHOLE_RECORDS 1500
/* Rollups fall short by their bound, so a node of this part of the least width may be shown. */
#define LIKELY_WIDTH_SHARE 0.25

/* Whether the bound of nodes and frames is of no use, since the result needs whole stacks. */
static bool needs_whole_stacks(const struct query *query)
{
    const bool is_narrowed = query->view == VIEW_FRAMES ? query->focus.size > 0
                                                        : query->search && query->view != VIEW_TREE;
    return query->reverse || query->stacks.depth > 0 || query->stacks.use_samples || is_narrowed;
}

/* Whether the result ranks or searches what frames have in the parts that rollups cut off. */
static bool reads_cut_frames(const struct query *query)
{
    return !needs_whole_stacks(query) &&
           (query->view == VIEW_FRAMES || (query->view == VIEW_TREE && query->search));
}

/* Whether the result has only the nodes on the way to the focus and below it. */
static bool is_zoomed_tree(const struct query *query)
{
    return query->view == VIEW_TREE && !query->type->has_baseline && !query->search &&
           !query->reverse && query->stacks.depth == 0 &&
           (query->focus.size > 0 || query->min_width_percent > 0);
}

/* Adds the stacks to the side's tree, and works out the totals of its nodes. */
static int sum(struct query *query, const struct stack_query *stacks, struct side *side,
               struct jp_error *error)
{
    struct jp_call_tree *tree = side->tree;
    struct cuts *cuts = side->cuts;
    jp_intern_free(&cuts->frames);
    *cuts = (struct cuts){.sums_frames = reads_cut_frames(query)};
    query->limits.skipped -= side->skipped;
    const size_t skipped = query->limits.skipped;
    const size_t rounded = query->reading.rounded_rollups - side->rounded_rollups;
    query->reading.rounded_rollups = rounded;
    const int result = read_stacks(side->source, stacks, &query->reading, tree, cuts, error);
    side->rounded_rollups = query->reading.rounded_rollups - rounded;
    side->skipped = query->limits.skipped - skipped;
    if (result != 0 || jp_call_tree_failed(tree))
        return result != 0 ? result : -ENOMEM;
    jp_call_tree_sum(tree);
    if (needs_whole_stacks(query))
        cuts->bound = cuts->pruned;
    return 0;
}

/* Follows the focus as far as the tree has it. Returns whether that is all the way. */
static bool follow_focus(const struct query *query, const struct jp_call_tree *tree, uint32_t *node)
{
    *node = JP_CALL_ROOT;
    const struct jp_buffer *path = &query->focus;
    for (size_t at = 0; at < path->size; at += strlen(path->data + at) + 1) {
        const uint32_t child = jp_call_tree_find(tree, *node, path->data + at);
        if (child == JP_CALL_ROOT)
            return false;
        *node = child;
    }
    return true;
}

static double total_of(const struct jp_call_tree *tree, uint32_t node)
{
    return (double)jp_call_tree_node(tree, node)->total;
}

/* The share of the tree that the result shows. A focus is a path in the reversed tree, if any. */
static double shown_share(const struct query *query, const struct jp_call_tree *tree)
{
    uint32_t focus = JP_CALL_ROOT;
    if (!query->reverse && !follow_focus(query, tree, &focus))
        return 0;
    return total_of(tree, focus) / JP_MAX(total_of(tree, JP_CALL_ROOT), 1);
}

static bool needs_raw(const struct query *query, const struct side *side, double share)
{
    const double shown = share * total_of(side->tree, JP_CALL_ROOT);
    const double bound = (double)side->cuts->bound;
    const int64_t records = side->cuts->raw_records;
    if (records == 0 || bound <= GOOD_BOUND_SHARE * shown)
        return false;
    /* A frame that is there, and no wider than the bound, is worth any wait. */
    return is_zoomed_tree(query) ? records <= MAX_ZOOM_RECORDS || (shown > 0 && bound >= shown)
                                 : records <= MAX_WHOLE_RECORDS;
}

/*
 * Starts `tree` with the guide's path to `focus`, and its nodes below that of `least` weight or
 * more. Returns the new number of `focus`, or NO_NODE when memory runs out.
 */
static uint32_t copy_guide(const struct jp_call_tree *guide, uint32_t focus, double least,
                           struct jp_call_tree *tree)
{
    JP_AUTO_FREE uint32_t *places = calloc(guide->nodes.count, sizeof(*places));
    if (jp_call_tree_init(tree) != 0 || !places)
        return NO_NODE;
    for (uint32_t at = focus; at != JP_CALL_ROOT; at = jp_call_tree_node(guide, at)->parent)
        places[at] = NO_NODE;
    for (uint32_t number = 1; number < guide->nodes.count; number++) {
        const uint32_t parent = jp_call_tree_node(guide, number)->parent;
        const bool is_below = parent == focus || (parent > focus && places[parent] != JP_CALL_ROOT);
        if (places[number] == NO_NODE || (is_below && total_of(guide, number) >= least))
            places[number] = jp_call_tree_copy_node(guide, number, tree, places[parent]);
    }
    return places[focus];
}

/* Whether stacks were ended at a node that is wide enough to be shown. */
static bool hides_shown_node(const struct query *query, const struct stack_query *stacks,
                             const struct jp_call_tree *tree, uint32_t focus)
{
    /* A little less, since trimming compares exactly and this does not. */
    const double least = total_of(tree, focus) * query->min_width_percent / 101;
    for (uint32_t number = stacks->known_nodes; number < tree->nodes.count; number++) {
        if (jp_call_tree_node(tree, number)->parent >= focus && total_of(tree, number) >= least &&
            stacks_may_end_at(stacks, tree, number))
            return true;
    }
    return false;
}

/* Replaces the sums of rollups with those of raw records. */
static int sum_again(struct query *query, struct side *side, struct jp_error *error)
{
    struct jp_call_tree *tree = side->tree;
    struct jp_call_tree guide = *tree;
    struct stack_query stacks = side->stacks;
    if (stacks.selection.resolution == RESOLUTION_AUTO)
        stacks.selection.resolution = RESOLUTION_FINEST;
    uint32_t end = JP_CALL_ROOT;
    const bool is_guided = is_zoomed_tree(query);
    const bool has_focus = is_guided && follow_focus(query, &guide, &end);
    const double least = total_of(&guide, end) * query->min_width_percent / 100;
    bool trusts_widths = has_focus && least > LIKELY_WIDTH_SHARE * (double)side->cuts->bound;
    int result;
    for (;; trusts_widths = false) {
        const uint32_t focus =
            copy_guide(&guide, end, trusts_widths ? LIKELY_WIDTH_SHARE * least : INFINITY, tree);
        stacks.known_nodes = is_guided ? tree->nodes.count : 0;
        stacks.whole_below = trusts_widths ? NO_NODE : focus;
        result = focus == NO_NODE ? -ENOMEM : sum(query, &stacks, side, error);
        if (result != 0 || !trusts_widths || !hides_shown_node(query, &stacks, tree, focus))
            break;
        jp_call_tree_free(tree);
    }
    jp_call_tree_free(&guide);
    return result;
}

int sums_read(struct query *query, struct side *sides, size_t count, struct jp_error *error)
{
    const bool is_auto = query->stacks.selection.resolution == RESOLUTION_AUTO;
    const bool needs_guide = !is_auto && is_zoomed_tree(query);
    double share = 0;
    int result = 0;
    for (struct side *side = sides; side < sides + count && result == 0; side++) {
        struct stack_query stacks = side->stacks;
        stacks.selection.resolution = needs_guide ? RESOLUTION_AUTO : stacks.selection.resolution;
        result = jp_call_tree_init(side->tree);
        if (result == 0)
            result = sum(query, &stacks, side, error);
        if (result == 0)
            share = JP_MAX(share, shown_share(query, side->tree));
    }
    for (struct side *side = sides; side < sides + count && result == 0; side++) {
        if (is_auto ? needs_raw(query, side, share) : needs_guide && query->reading.rollups > 0)
            result = sum_again(query, side, error);
    }
    return result;
}
