/* Lays a baseline's tree over the selection's, so that each node has the weights of both. */
#include "query/profile.h"

#include <errno.h>

/* Adds the baseline's nodes to `tree`. Returns the weights of every node, or NULL. */
static struct weights *overlay(struct jp_call_tree *tree, const struct jp_call_tree *baseline)
{
    JP_AUTO_FREE uint32_t *places = calloc(baseline->nodes.count, sizeof(*places));
    if (!places)
        return NULL;
    for (uint32_t number = 1; number < baseline->nodes.count; number++) {
        const uint32_t parent = places[jp_call_tree_node(baseline, number)->parent];
        places[number] = shape_copy_node(baseline, number, tree, parent);
    }
    struct weights *weights = calloc(tree->nodes.count, sizeof(*weights));
    if (!weights)
        return NULL;
    for (uint32_t number = 1; number < baseline->nodes.count; number++)
        weights[places[number]].base_self = jp_call_tree_node(baseline, number)->self;
    for (uint32_t number = tree->nodes.count - 1; number > JP_CALL_ROOT; number--) {
        struct weights *own = &weights[number];
        struct weights *parent = &weights[jp_call_tree_node(tree, number)->parent];
        own->self = jp_call_tree_node(tree, number)->self;
        own->total = jp_add_capped(own->total, own->self);
        own->base_total = jp_add_capped(own->base_total, own->base_self);
        parent->total = jp_add_capped(parent->total, own->total);
        parent->base_total = jp_add_capped(parent->base_total, own->base_total);
        jp_call_tree_add(tree, number, own->base_self);
    }
    return weights;
}

/* Trims by the sum of both sides, but reports the selection's part of what was dropped. */
static void trim_both(const struct query *query, struct shaped_tree *shaped,
                      const struct comparison *sides)
{
    struct jp_call_tree *tree = &shaped->tree;
    const struct merged_profile profile = {.tree = tree, .comparison = sides};
    for (uint32_t number = 0; number < tree->nodes.count; number++) {
        const struct weights *own = &sides->nodes[number];
        jp_call_tree_node(tree, number)->total =
            own->total + profile_scale(&profile, own->base_total);
    }
    profile_trim(query, tree, shaped->focus);
    tree->trimmed = sides->nodes[shaped->focus].total;
    for (struct jp_call_walk walk = {.top = shaped->focus}; jp_call_tree_step(tree, &walk);) {
        if (!walk.leaving)
            tree->trimmed -= JP_MIN(tree->trimmed, sides->nodes[walk.node].self);
    }
}

static int compare(struct query *query, struct source *source, struct shaped_tree *selected,
                   const struct shaped_tree *baseline, FILE *out, struct jp_error *error)
{
    JP_AUTO_FREE struct weights *weights = overlay(&selected->tree, &baseline->tree);
    if (!weights || jp_call_tree_link(&selected->tree, 0) != 0)
        return -ENOMEM;
    const struct comparison sides = {weights, selected->whole, baseline->whole};
    profile_check_found(query, selected);
    query->found = query->found && sides.whole > 0 && sides.base_whole > 0;
    if (sides.whole > 0 && sides.base_whole == 0)
        jp_fail(&query->notice, 0, "the baseline has no %s samples, so every frame counts as new",
                query->baseline.kind);
    trim_both(query, selected, &sides);
    return profile_print(query, source, selected, &sides, out, error);
}

int run_diff(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    struct source *baseline_source = query->baseline_source ? query->baseline_source : source;
    struct shaped_tree selected;
    struct shaped_tree baseline = {0};
    int result = shape_load(query, &query->stacks.selection, source, &selected, error);
    if (result == 0)
        result = shape_load(query, &query->baseline, baseline_source, &baseline, error);
    if (result == 0)
        result = compare(query, source, &selected, &baseline, out, error);
    jp_call_tree_free(&selected.tree);
    jp_call_tree_free(&baseline.tree);
    return result;
}
