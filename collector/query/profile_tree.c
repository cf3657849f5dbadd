#include "query/profile_tree.h"

#include <errno.h>
#include <string.h>

/* Reversed stacks share few frames, so their tree can be a hundred times the original's size. */
#define MAX_REVERSED_NODES 8000000

void profile_free(void *result)
{
    struct profile *profile = result;
    jp_call_tree_free(&profile->tree);
    jp_intern_free(&profile->cuts.frames);
    jp_intern_free(&profile->base_cuts.frames);
    free(profile->compared);
    json_decref(profile->processes);
    json_decref(profile->kinds);
    json_decref(profile->summaries);
}

struct weights profile_weights(const struct profile *profile, uint32_t node)
{
    if (profile->compared)
        return profile->compared[node];
    const struct jp_call_node *entry = jp_call_tree_node(&profile->tree, node);
    return (struct weights){.self = entry->self, .total = entry->total};
}

uint64_t profile_scale(const struct profile *profile, uint64_t base_weight)
{
    if (profile->measure == 0 || profile->base_measure == 0)
        return base_weight;
    const unsigned __int128 scaled =
        (unsigned __int128)base_weight * profile->measure / profile->base_measure;
    return (uint64_t)JP_MIN(scaled, INT64_MAX);
}

uint32_t profile_pruned_frame(const struct profile *profile)
{
    const bool is_pruned = profile->cuts.bound > 0 || profile->base_cuts.bound > 0;
    return is_pruned ? find_pruned_frame(&profile->tree) : UINT32_MAX;
}

static bool frame_matches(const struct profile *profile, uint32_t frame, const char *search)
{
    return !search || (strcasestr(jp_call_tree_name(&profile->tree, frame), search) &&
                       frame != profile_pruned_frame(profile));
}

bool *find_matches(const struct profile *profile, const char *search)
{
    const struct jp_call_tree *tree = &profile->tree;
    bool *matches = calloc(tree->names.count + 1, sizeof(*matches));
    for (uint32_t frame = 0; matches && frame < tree->names.count; frame++)
        matches[frame] = frame_matches(profile, frame, search);
    return matches;
}

/* The frame that --by adds stays the outermost. Both trees number their frames alike. */
static void add_reversed(const struct jp_call_tree *from, uint32_t leaf, bool grouped,
                         struct jp_call_tree *to)
{
    uint32_t end = JP_CALL_ROOT;
    for (uint32_t at = leaf; grouped && at != JP_CALL_ROOT;
         at = jp_call_tree_node(from, at)->parent)
        end = at;
    uint32_t node = grouped ? jp_call_tree_copy_node(from, end, to, JP_CALL_ROOT) : JP_CALL_ROOT;
    for (uint32_t at = leaf; at != end; at = jp_call_tree_node(from, at)->parent)
        node = jp_call_tree_child(to, node, jp_call_tree_node(from, at)->frame);
    jp_call_tree_add(to, node, jp_call_tree_node(from, leaf)->self);
}

static int fill_reversed(const struct jp_call_tree *from, bool grouped, struct jp_call_tree *to,
                         struct query_limits *limits, struct jp_error *error)
{
    for (uint32_t frame = 0; frame < from->names.count; frame++)
        jp_call_tree_frame(to, jp_call_tree_name(from, frame), jp_call_tree_type(from, frame));
    for (uint32_t leaf = 1; leaf < from->nodes.count; leaf++) {
        if (jp_call_tree_node(from, leaf)->self > 0)
            add_reversed(from, leaf, grouped, to);
        if (query_limits_check_tree(limits, to) != 0)
            return -E2BIG;
        if (to->nodes.count > MAX_REVERSED_NODES)
            return jp_fail(error, -E2BIG,
                           "the reversed tree is over the limit of %d nodes; "
                           "use --depth, a filter or a shorter range",
                           MAX_REVERSED_NODES);
    }
    return 0;
}

static int reverse(struct jp_call_tree *tree, bool grouped, struct query_limits *limits,
                   struct jp_error *error)
{
    struct jp_call_tree original = *tree;
    int result = jp_call_tree_init(tree);
    if (result == 0)
        result = jp_call_tree_failed(&original)
                     ? -ENOMEM
                     : fill_reversed(&original, grouped, tree, limits, error);
    jp_call_tree_free(&original);
    return result;
}

static uint32_t find_focus(struct jp_call_tree *tree, const struct jp_buffer *path)
{
    uint32_t node = JP_CALL_ROOT;
    for (size_t at = 0; at < path->size; at += strlen(path->data + at) + 1)
        node = jp_call_tree_child(tree, node,
                                  jp_call_tree_frame(tree, path->data + at, JP_FRAME_MARKER));
    return node;
}

/* Takes the weight off each stack that misses the focus or the search. */
static int narrow(struct profile *profile, const char *search)
{
    struct jp_call_tree *tree = &profile->tree;
    struct stack_so_far {
        bool focused;
        bool matched;
    };
    JP_AUTO_FREE struct stack_so_far *stacks = calloc(tree->nodes.count + 1, sizeof(*stacks));
    JP_AUTO_FREE bool *matches = find_matches(profile, search);
    if (!stacks || !matches)
        return -ENOMEM;
    stacks[profile->focus].focused = true;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        struct jp_call_node *node = jp_call_tree_node(tree, number);
        stacks[number].focused |= stacks[node->parent].focused;
        stacks[number].matched = stacks[node->parent].matched || matches[node->frame];
        if (!stacks[number].focused || !stacks[number].matched)
            node->self = 0;
    }
    return 0;
}

int profile_shape(const struct query *query, struct profile *out, struct jp_error *error)
{
    struct jp_call_tree *tree = &out->tree;
    const struct stack_query *stacks = &query->stacks;
    const int result =
        query->reverse ? reverse(tree, stacks->by != NULL, stacks->selection.limits, error) : 0;
    if (result != 0)
        return result;
    out->focus = find_focus(tree, &query->focus);
    if (jp_call_tree_failed(tree))
        return -ENOMEM;
    for (uint32_t number = 0; number < tree->nodes.count; number++)
        out->whole = jp_add_capped(out->whole, jp_call_tree_node(tree, number)->self);
    if (query->view == VIEW_TREE)
        return 0;
    return narrow(out, query->view == VIEW_FRAMES ? NULL : query->search);
}

/* Whether the search leaves a list of frames empty, although the tree has weight. */
static bool lists_no_match(const struct query *query, const struct profile *profile)
{
    const struct jp_call_tree *tree = &profile->tree;
    if (!query->search || query->view != VIEW_FRAMES)
        return false;
    for (uint32_t i = 0; i < profile->cuts.frames.count; i++) {
        if (frame_matches(profile, cut_sum_at(&profile->cuts, i)->frame, query->search))
            return false;
    }
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        if (node->total > 0 && frame_matches(profile, node->frame, query->search))
            return false;
    }
    return true;
}

void profile_check_found(struct query *query, const struct profile *profile)
{
    query->found = jp_call_tree_node(&profile->tree, profile->focus)->total > 0 &&
                   !lists_no_match(query, profile);
    if (query->found || profile->whole == 0)
        return;
    if (query->focus.size > 0)
        jp_fail(&query->notice, 0, "no stack starts with the frames of --focus%s",
                query->search ? " and matches --search" : "");
    else
        jp_fail(&query->notice, 0, "no frame contains \"%.80s\"", query->search);
}

void profile_trim(const struct query *query, struct profile *profile)
{
    if (query->view == VIEW_TREE)
        jp_call_tree_focus(&profile->tree, profile->focus);
    if (query->view != VIEW_FRAMES && query->view != VIEW_TOP_STACKS)
        jp_call_tree_trim(&profile->tree, profile->focus, query->trim_percent,
                          query->min_width_percent,
                          query->view == VIEW_TREE ? profile_pruned_frame(profile) : UINT32_MAX);
}
