#include "query/shape.h"

#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>
#include <string.h>

/* Reversed stacks share few frames, so their tree can be a hundred times the original's size. */
#define MAX_REVERSED_NODES 8000000

int shape_merge(const struct stack_query *query, struct source *source, struct jp_call_tree *tree,
                struct jp_error *error)
{
    if (source->stacks)
        return source->stacks(source, query, tree, error);
    struct stack_merge merge = {query, tree, error, NULL};
    const int result = selection_scan(&query->selection, source, stacks_add_record, &merge, error);
    return stacks_finish(&merge, result);
}

uint32_t shape_copy_node(const struct jp_call_tree *from, uint32_t number, struct jp_call_tree *to,
                         uint32_t parent)
{
    const uint32_t frame = jp_call_tree_node(from, number)->frame;
    const char *name = jp_call_tree_name(from, frame);
    return jp_call_tree_child(to, parent,
                              jp_call_tree_frame(to, name, jp_call_tree_type(from, frame)));
}

/* The frame that --by adds stays the outermost. Both trees number their frames alike. */
static void add_reversed(const struct jp_call_tree *from, uint32_t leaf, bool grouped,
                         struct jp_call_tree *to)
{
    uint32_t end = JP_CALL_ROOT;
    for (uint32_t at = leaf; grouped && at != JP_CALL_ROOT;
         at = jp_call_tree_node(from, at)->parent)
        end = at;
    uint32_t node = grouped ? shape_copy_node(from, end, to, JP_CALL_ROOT) : JP_CALL_ROOT;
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
static int narrow(struct jp_call_tree *tree, uint32_t focus, const char *search)
{
    struct stack_so_far {
        bool focused;
        bool matched;
    };
    JP_AUTO_FREE struct stack_so_far *stacks = calloc(tree->nodes.count + 1, sizeof(*stacks));
    JP_AUTO_FREE bool *matches = find_matches(tree, search);
    if (!stacks || !matches)
        return -ENOMEM;
    stacks[focus].focused = true;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        struct jp_call_node *node = jp_call_tree_node(tree, number);
        stacks[number].focused |= stacks[node->parent].focused;
        stacks[number].matched = stacks[node->parent].matched || matches[node->frame];
        if (!stacks[number].focused || !stacks[number].matched)
            node->self = 0;
    }
    return 0;
}

int shape_load(const struct query *query, const struct selection *selection, struct source *source,
               struct shaped_tree *out, struct jp_error *error)
{
    *out = (struct shaped_tree){0};
    struct jp_call_tree *tree = &out->tree;
    struct stack_query stacks = query->stacks;
    stacks.selection = *selection;
    /* A search and a reversal read whole stacks, and a comparison trims by both sides. */
    if (query->command->bit == FOR_PROFILE && query->format->id == FORMAT_TREE && !query->reverse &&
        !query->frames.search) {
        stacks.min_width_percent = query->min_width_percent;
        stacks.focus = &query->focus;
    }
    int result = jp_call_tree_init(tree);
    if (result == 0)
        result = shape_merge(&stacks, source, tree, error);
    if (result == 0 && query->reverse)
        result = reverse(tree, stacks.by != NULL, selection->limits, error);
    if (result != 0)
        return result;
    out->focus = find_focus(tree, &query->focus);
    if (jp_call_tree_failed(tree))
        return -ENOMEM;
    for (uint32_t number = 0; number < tree->nodes.count; number++)
        out->whole = jp_add_capped(out->whole, jp_call_tree_node(tree, number)->self);
    if (query->format->id == FORMAT_TREE)
        return 0;
    return narrow(tree, out->focus, lists_frames(query) ? NULL : query->frames.search);
}
