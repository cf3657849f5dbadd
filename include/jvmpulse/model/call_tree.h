/* Stacks merged by frame name. Nothing here recurses, so a tree may have any depth. */
#pragma once

#include "jvmpulse/intern.h"
#include "jvmpulse/model/block.h"

/* The root's number. As the root is nobody's child or sibling, in those links it means none. */
#define JP_CALL_ROOT 0

struct jp_call_node {
    uint32_t parent;
    uint32_t frame;
    uint64_t self;
    /* Set by jp_call_tree_link(). Until then, `first_child` is the child that was added first. */
    uint64_t total;
    uint32_t first_child;
    uint32_t next_sibling;
};

struct jp_call_tree {
    struct jp_intern names;
    struct jp_buffer types;
    struct jp_intern nodes;    /* Read by number alone. */
    struct jp_intern branches; /* Finds each child of a node but the first. */
    uint64_t trimmed;          /* The sum of the subtrees that trimming left out. */
};

/* Returns 0 or -ENOMEM; either way the tree is to be freed. */
int jp_call_tree_init(struct jp_call_tree *tree);
void jp_call_tree_free(struct jp_call_tree *tree);

/* These find or add. When memory runs out they return 0, and jp_call_tree_link() fails. */
uint32_t jp_call_tree_frame(struct jp_call_tree *tree, const char *name, enum jp_frame_type type);
uint32_t jp_call_tree_child(struct jp_call_tree *tree, uint32_t parent, uint32_t frame);
void jp_call_tree_add(struct jp_call_tree *tree, uint32_t node, uint64_t value);
/* Finds or adds in `to` the child of `parent` that has the frame of the node `number` of `from`. */
uint32_t jp_call_tree_copy_node(const struct jp_call_tree *from, uint32_t number,
                                struct jp_call_tree *to, uint32_t parent);
/* Before linking: the child of `parent` with this name, or JP_CALL_ROOT if it has none. */
uint32_t jp_call_tree_find(const struct jp_call_tree *tree, uint32_t parent, const char *name);
/* Whether memory has run out in any of them. */
bool jp_call_tree_failed(const struct jp_call_tree *tree);

/* Works out the totals, for a reader that does not need the links. */
void jp_call_tree_sum(struct jp_call_tree *tree);
/*
 * Call once, after the last addition. Sums the totals and links children in the order of their
 * names, leaving out each whose total is 0 or below `trim_percent` of its parent's. Returns 0 or
 * -ENOMEM.
 */
int jp_call_tree_link(struct jp_call_tree *tree, double trim_percent);

/*
 * After linking: unlinks each node under `top` whose total is below `parent_percent` of its
 * parent's or `top_percent` of top's, or that has `frame`, and adds it to `trimmed`.
 */
void jp_call_tree_trim(struct jp_call_tree *tree, uint32_t top, double parent_percent,
                       double top_percent, uint32_t frame);
/* After linking: leaves only the path to `node`, and what is under it. Totals stay as they are. */
void jp_call_tree_focus(struct jp_call_tree *tree, uint32_t node);

static inline struct jp_call_node *jp_call_tree_node(const struct jp_call_tree *tree, uint32_t node)
{
    return JP_ITEMS(tree->nodes.entries, struct jp_call_node) + node;
}

const char *jp_call_tree_name(const struct jp_call_tree *tree, uint32_t frame);
enum jp_frame_type jp_call_tree_type(const struct jp_call_tree *tree, uint32_t frame);

/* After linking: a node's own value, with that of its children that were trimmed. */
uint64_t jp_call_tree_own_value(const struct jp_call_tree *tree, uint32_t number);
/* What formats that list stacks call the root's own value. */
#define JP_TRIMMED_FRAME "[trimmed]"

/* A depth-first walk that enters, and later leaves, `top` and each linked node under it. */
struct jp_call_walk {
    uint32_t top;
    uint32_t node;
    bool leaving;
    bool started;
};

/* Start with {.top = node}. Returns false after `top` has been left. */
bool jp_call_tree_step(const struct jp_call_tree *tree, struct jp_call_walk *walk);
