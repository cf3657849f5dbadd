#include "jvmpulse/model/call_tree.h"

#include <errno.h>
#include <string.h>

struct branch {
    uint32_t parent;
    uint32_t frame;
    uint32_t child;
};

bool jp_call_tree_failed(const struct jp_call_tree *tree)
{
    return tree->names.failed || tree->types.failed || tree->nodes.failed || tree->branches.failed;
}

int jp_call_tree_init(struct jp_call_tree *tree)
{
    *tree = (struct jp_call_tree){
        .nodes = {.entry_size = sizeof(struct jp_call_node)},
        .branches = {.key_size = offsetof(struct branch, child),
                     .entry_size = sizeof(struct branch)},
    };
    const struct jp_call_node root = {.parent = UINT32_MAX, .frame = UINT32_MAX};
    jp_intern_append(&tree->nodes, &root, sizeof(root));
    return jp_call_tree_failed(tree) ? -ENOMEM : 0;
}

void jp_call_tree_free(struct jp_call_tree *tree)
{
    jp_intern_free(&tree->names);
    jp_buffer_free(&tree->types);
    jp_intern_free(&tree->nodes);
    jp_intern_free(&tree->branches);
}

uint32_t jp_call_tree_frame(struct jp_call_tree *tree, const char *name, enum jp_frame_type type)
{
    const uint32_t frame = jp_intern(&tree->names, name, strlen(name));
    if (tree->types.size < tree->names.count) {
        /* A record may hold any byte here, and reports embed these as they are. */
        const char letter = (char)(type >= 'a' && type <= 'z' ? type : JP_FRAME_MARKER);
        jp_buffer_append(&tree->types, &letter, 1);
    }
    return frame;
}

/* Most nodes have one child, which lies next to them and is found without the hash table. */
uint32_t jp_call_tree_child(struct jp_call_tree *tree, uint32_t parent, uint32_t frame)
{
    const uint32_t first = jp_call_tree_node(tree, parent)->first_child;
    if (first != JP_CALL_ROOT && jp_call_tree_node(tree, first)->frame == frame)
        return first;
    struct branch *branch = NULL;
    if (first != JP_CALL_ROOT) {
        const struct branch key = {parent, frame, JP_CALL_ROOT};
        const uint32_t number = jp_intern(&tree->branches, &key, tree->branches.key_size);
        if (tree->branches.failed)
            return JP_CALL_ROOT;
        branch = JP_ITEMS(tree->branches.entries, struct branch) + number;
        if (branch->child != JP_CALL_ROOT)
            return branch->child;
    }
    struct jp_call_node *node = jp_intern_extend(&tree->nodes, 1);
    if (!node)
        return JP_CALL_ROOT;
    *node = (struct jp_call_node){.parent = parent, .frame = frame};
    uint32_t *link = branch ? &branch->child : &jp_call_tree_node(tree, parent)->first_child;
    return *link = tree->nodes.count - 1;
}

uint32_t jp_call_tree_find(const struct jp_call_tree *tree, uint32_t parent, const char *name)
{
    struct branch key = {.parent = parent};
    const uint32_t first = jp_call_tree_node(tree, parent)->first_child;
    if (first == JP_CALL_ROOT || !jp_intern_find(&tree->names, name, strlen(name), &key.frame))
        return JP_CALL_ROOT;
    if (jp_call_tree_node(tree, first)->frame == key.frame)
        return first;
    uint32_t number;
    return jp_intern_find(&tree->branches, &key, tree->branches.key_size, &number)
               ? JP_ITEMS(tree->branches.entries, struct branch)[number].child
               : JP_CALL_ROOT;
}

uint32_t jp_call_tree_copy_node(const struct jp_call_tree *from, uint32_t number,
                                struct jp_call_tree *to, uint32_t parent)
{
    const uint32_t frame = jp_call_tree_node(from, number)->frame;
    const char *name = jp_call_tree_name(from, frame);
    return jp_call_tree_child(to, parent,
                              jp_call_tree_frame(to, name, jp_call_tree_type(from, frame)));
}

const char *jp_call_tree_name(const struct jp_call_tree *tree, uint32_t frame)
{
    return jp_intern_entry(&tree->names, frame);
}

enum jp_frame_type jp_call_tree_type(const struct jp_call_tree *tree, uint32_t frame)
{
    return (enum jp_frame_type)tree->types.data[frame];
}

void jp_call_tree_add(struct jp_call_tree *tree, uint32_t node, uint64_t value)
{
    struct jp_call_node *entry = jp_call_tree_node(tree, node);
    entry->self = jp_add_capped(entry->self, value);
}

/* A child's number is above its parent's, so one pass downwards sums every subtree. */
void jp_call_tree_sum(struct jp_call_tree *tree)
{
    for (uint32_t number = 0; number < tree->nodes.count; number++)
        jp_call_tree_node(tree, number)->total = 0;
    for (uint32_t number = tree->nodes.count; number-- > 0;) {
        struct jp_call_node *node = jp_call_tree_node(tree, number);
        node->total = jp_add_capped(node->total, node->self);
        if (number == JP_CALL_ROOT)
            break;
        struct jp_call_node *parent = jp_call_tree_node(tree, node->parent);
        parent->total = jp_add_capped(parent->total, node->total);
    }
}

/* Chains the nodes that have a value, by frame, through next_sibling. */
static void chain_nodes(struct jp_call_tree *tree, uint32_t *chains)
{
    for (uint32_t number = 0; number < tree->nodes.count; number++) {
        struct jp_call_node *node = jp_call_tree_node(tree, number);
        node->first_child = JP_CALL_ROOT;
        if (number != JP_CALL_ROOT && node->total > 0) {
            node->next_sibling = chains[node->frame];
            chains[node->frame] = number;
        }
    }
}

static int compare_names_descending(const void *a, const void *b, void *tree)
{
    return strcmp(jp_call_tree_name(tree, *(const uint32_t *)b),
                  jp_call_tree_name(tree, *(const uint32_t *)a));
}

static void prepend_to_parents(struct jp_call_tree *tree, uint32_t chain)
{
    while (chain != JP_CALL_ROOT) {
        struct jp_call_node *node = jp_call_tree_node(tree, chain);
        struct jp_call_node *parent = jp_call_tree_node(tree, node->parent);
        const uint32_t next = node->next_sibling;
        node->next_sibling = parent->first_child;
        parent->first_child = chain;
        chain = next;
    }
}

int jp_call_tree_link(struct jp_call_tree *tree, double trim_percent)
{
    const uint32_t frame_count = tree->names.count;
    JP_AUTO_FREE uint32_t *chains = calloc(frame_count + 1, sizeof(*chains));
    JP_AUTO_FREE uint32_t *order = calloc(frame_count + 1, sizeof(*order));
    if (jp_call_tree_failed(tree) || !chains || !order)
        return -ENOMEM;
    jp_call_tree_sum(tree);
    jp_intern_free(&tree->branches);
    chain_nodes(tree, chains);
    for (uint32_t frame = 0; frame < frame_count; frame++)
        order[frame] = frame;
    qsort_r(order, frame_count, sizeof(*order), compare_names_descending, tree);
    for (uint32_t i = 0; i < frame_count; i++)
        prepend_to_parents(tree, chains[order[i]]);
    if (trim_percent > 0)
        jp_call_tree_trim(tree, JP_CALL_ROOT, trim_percent, 0, UINT32_MAX);
    return 0;
}

/* Whole billionths keep the comparison exact for a percentage written in decimal. */
static bool is_below(uint64_t part, uint64_t whole, double percent)
{
    const uint64_t billionths = (uint64_t)(percent * 1e7 + 0.5);
    return (unsigned __int128)part * 1000000000 < (unsigned __int128)whole * billionths;
}

void jp_call_tree_trim(struct jp_call_tree *tree, uint32_t top, double parent_percent,
                       double top_percent, uint32_t frame)
{
    const uint64_t whole = jp_call_tree_node(tree, top)->total;
    for (struct jp_call_walk walk = {.top = top}; jp_call_tree_step(tree, &walk);) {
        struct jp_call_node *node = jp_call_tree_node(tree, walk.node);
        for (uint32_t *link = &node->first_child; !walk.leaving && *link != JP_CALL_ROOT;) {
            struct jp_call_node *child = jp_call_tree_node(tree, *link);
            if (child->frame == frame || is_below(child->total, node->total, parent_percent) ||
                is_below(child->total, whole, top_percent)) {
                tree->trimmed = jp_add_capped(tree->trimmed, child->total);
                *link = child->next_sibling;
            } else {
                link = &child->next_sibling;
            }
        }
    }
}

void jp_call_tree_focus(struct jp_call_tree *tree, uint32_t node)
{
    while (node != JP_CALL_ROOT) {
        struct jp_call_node *entry = jp_call_tree_node(tree, node);
        entry->next_sibling = JP_CALL_ROOT;
        jp_call_tree_node(tree, entry->parent)->first_child = node;
        node = entry->parent;
    }
}

uint64_t jp_call_tree_own_value(const struct jp_call_tree *tree, uint32_t number)
{
    const struct jp_call_node *node = jp_call_tree_node(tree, number);
    uint64_t listed = 0;
    for (uint32_t at = node->first_child; at != JP_CALL_ROOT;) {
        const struct jp_call_node *child = jp_call_tree_node(tree, at);
        listed = jp_add_capped(listed, child->total);
        at = child->next_sibling;
    }
    return JP_MAX(node->total - listed, node->self);
}

bool jp_call_tree_step(const struct jp_call_tree *tree, struct jp_call_walk *walk)
{
    if (!walk->started) {
        *walk = (struct jp_call_walk){.top = walk->top, .node = walk->top, .started = true};
        return true;
    }
    const struct jp_call_node *node = jp_call_tree_node(tree, walk->node);
    if (walk->leaving && walk->node == walk->top)
        return false;
    const uint32_t next = walk->leaving ? node->next_sibling : node->first_child;
    if (next != JP_CALL_ROOT)
        walk->node = next;
    else if (walk->leaving)
        walk->node = node->parent;
    walk->leaving = next == JP_CALL_ROOT;
    return true;
}
