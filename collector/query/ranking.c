#include "query/ranking.h"

#include <errno.h>
#include <string.h>

int frame_ranking_init(struct frame_ranking *ranking, const struct profile *profile)
{
    const size_t frame_count = profile->tree.names.count;
    *ranking = (struct frame_ranking){
        .profile = profile,
        .matches = find_matches(profile, profile->search),
        .sums = calloc(frame_count + 1, sizeof(*ranking->sums)),
        .frames = calloc(frame_count + 1, sizeof(*ranking->frames)),
    };
    if (ranking->matches && profile_pruned_frame(profile) != UINT32_MAX)
        ranking->matches[profile_pruned_frame(profile)] = false;
    return ranking->matches && ranking->sums && ranking->frames ? 0 : -ENOMEM;
}

void frame_ranking_free(struct frame_ranking *ranking)
{
    free(ranking->matches);
    free(ranking->sums);
    free(ranking->frames);
}

static void add_node(struct frame_ranking *ranking, uint32_t number)
{
    const struct jp_call_tree *tree = &ranking->profile->tree;
    const struct jp_call_node *node = jp_call_tree_node(tree, number);
    const struct weights own = profile_weights(ranking->profile, number);
    struct frame_sum *sum = &ranking->sums[node->frame];
    if (sum->heaviest == JP_CALL_ROOT)
        ranking->frames[ranking->count++] = node->frame;
    if (sum->heaviest == JP_CALL_ROOT ||
        node->total > jp_call_tree_node(tree, sum->heaviest)->total)
        sum->heaviest = number;
    sum->weights.self = jp_add_capped(sum->weights.self, own.self);
    sum->weights.base_self = jp_add_capped(sum->weights.base_self, own.base_self);
    /* A frame that recurses adds to its total only at its outermost call. */
    if (sum->on_stack++ == 0) {
        sum->weights.total = jp_add_capped(sum->weights.total, own.total);
        sum->weights.base_total = jp_add_capped(sum->weights.base_total, own.base_total);
    }
}

/* Adds what the frames have in the parts of stacks that rollups cut off. */
static void add_cuts(struct frame_ranking *ranking, uint32_t top, bool of_baseline)
{
    const struct cuts *cuts = of_baseline ? &ranking->profile->base_cuts : &ranking->profile->cuts;
    for (uint32_t i = 0; i < cuts->frames.count; i++) {
        const struct cut_sum *cut = cut_sum_at(cuts, i);
        if (!ranking->matches[cut->frame] || (top != JP_CALL_ROOT && cut->group != top))
            continue;
        struct weights *sum = &ranking->sums[cut->frame].weights;
        if (ranking->sums[cut->frame].heaviest == JP_CALL_ROOT &&
            (sum->self | sum->total | sum->base_self | sum->base_total) == 0)
            ranking->frames[ranking->count++] = cut->frame;
        uint64_t *self = of_baseline ? &sum->base_self : &sum->self;
        uint64_t *total = of_baseline ? &sum->base_total : &sum->total;
        *self = jp_add_capped(*self, cut->self);
        *total = jp_add_capped(*total, cut->total);
    }
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* Frames are ordered by the key of rank 0, largest first, then by that of rank 1. */
static uint64_t sort_key(const struct frame_ranking *ranking, uint32_t frame, int rank)
{
    const struct profile *profile = ranking->profile;
    const struct weights *sum = &ranking->sums[frame].weights;
    const bool by_self = (profile->order == ORDER_TOTAL) == (rank == 1);
    const uint64_t value = by_self ? sum->self : sum->total;
    if (profile->order != ORDER_CHANGE)
        return value;
    return distance(value, profile_scale(profile, by_self ? sum->base_self : sum->base_total));
}

static int compare_frames(const void *left, const void *right, void *context)
{
    const struct frame_ranking *ranking = context;
    const uint32_t a = *(const uint32_t *)left;
    const uint32_t b = *(const uint32_t *)right;
    for (int rank = 0; rank < 2 && ranking->profile->order != ORDER_NAME; rank++) {
        const uint64_t key_a = sort_key(ranking, a, rank);
        const uint64_t key_b = sort_key(ranking, b, rank);
        if (key_a != key_b)
            return key_a > key_b ? -1 : 1;
    }
    const struct jp_call_tree *tree = &ranking->profile->tree;
    return strcmp(jp_call_tree_name(tree, a), jp_call_tree_name(tree, b));
}

void rank_frames(struct frame_ranking *ranking, uint32_t top)
{
    const struct jp_call_tree *tree = &ranking->profile->tree;
    while (ranking->count > 0)
        ranking->sums[ranking->frames[--ranking->count]] = (struct frame_sum){0};
    for (struct jp_call_walk walk = {.top = top}; jp_call_tree_step(tree, &walk);) {
        const uint32_t frame = jp_call_tree_node(tree, walk.node)->frame;
        if (walk.node == top || !ranking->matches[frame])
            continue;
        if (walk.leaving)
            ranking->sums[frame].on_stack--;
        else
            add_node(ranking, walk.node);
    }
    add_cuts(ranking, top, false);
    add_cuts(ranking, top, true);
    qsort_r(ranking->frames, ranking->count, sizeof(*ranking->frames), compare_frames, ranking);
    const uint32_t limit = ranking->profile->limit;
    ranking->shown = limit > 0 ? JP_MIN(ranking->count, limit) : ranking->count;
}

/*
 * The matching frame with most weight in cut-off parts has that in stacks which lack it above the
 * cut. Some of those may match by another frame there, but no more than all such stacks together.
 */
uint64_t weigh_cut_matches(const struct profile *profile, const bool *matches)
{
    const struct jp_call_tree *tree = &profile->tree;
    JP_AUTO_FREE uint64_t *totals = calloc(tree->names.count + 1, sizeof(*totals));
    JP_AUTO_FREE struct stack_so_far {
        bool matches;
        bool has_best;
    } *stacks = calloc(tree->nodes.count, sizeof(*stacks));
    if (!totals || !stacks || profile->cuts.frames.count == 0)
        return 0;
    uint32_t best = 0;
    for (uint32_t i = 0; i < profile->cuts.frames.count; i++) {
        const struct cut_sum *cut = cut_sum_at(&profile->cuts, i);
        if (matches[cut->frame])
            totals[cut->frame] = jp_add_capped(totals[cut->frame], cut->total);
        best = totals[cut->frame] > totals[best] ? cut->frame : best;
    }
    const uint32_t marker = profile_pruned_frame(profile);
    uint64_t weight = totals[best];
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        stacks[number].matches = stacks[node->parent].matches || matches[node->frame];
        stacks[number].has_best = stacks[node->parent].has_best || node->frame == best;
        if (node->frame == marker && stacks[number].matches && !stacks[number].has_best)
            weight -= JP_MIN(weight, profile_weights(profile, number).self);
    }
    return weight;
}

static int compare_stacks(const void *left, const void *right)
{
    const struct ranked_stack *a = left;
    const struct ranked_stack *b = right;
    if (a->value != b->value)
        return a->value > b->value ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

uint32_t rank_stacks(const struct profile *profile, uint32_t top, struct ranked_stack *stacks)
{
    const struct jp_call_tree *tree = &profile->tree;
    uint32_t count = 0;
    for (struct jp_call_walk walk = {.top = top}; jp_call_tree_step(tree, &walk);) {
        const uint64_t value = jp_call_tree_node(tree, walk.node)->self;
        if (!walk.leaving && value > 0) {
            stacks[count] = (struct ranked_stack){value, walk.node, count};
            count++;
        }
    }
    qsort(stacks, count, sizeof(*stacks), compare_stacks);
    uint32_t kept = JP_MIN(count, profile->limit);
    while (kept > 0 && kept < count && stacks[kept].value == stacks[kept - 1].value)
        kept++;
    return kept;
}
