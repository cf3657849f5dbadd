#include "query/ranking.h"

#include <errno.h>
#include <string.h>

int frame_ranking_init(struct frame_ranking *ranking, const struct profile *profile)
{
    const size_t frame_count = profile->tree.names.count;
    *ranking = (struct frame_ranking){
        .profile = profile,
        .matches = find_matches(&profile->tree, profile->search),
        .sums = calloc(frame_count + 1, sizeof(*ranking->sums)),
        .frames = calloc(frame_count + 1, sizeof(*ranking->frames)),
    };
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
    qsort_r(ranking->frames, ranking->count, sizeof(*ranking->frames), compare_frames, ranking);
    const uint32_t limit = ranking->profile->limit;
    ranking->shown = limit > 0 ? JP_MIN(ranking->count, limit) : ranking->count;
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
