#include "query/sites.h"

#include <errno.h>

/* A stack's site is its innermost frame of the highest rank. */
enum rank {
    RANK_CLASS,
    RANK_MARKER,
    RANK_ALLOCATOR,
    RANK_NATIVE,
    RANK_PLATFORM,
    RANK_JAVA,
    RANK_OWN,
};

/* Runtimes, and libraries of collections and buffers: they allocate for whoever calls them. */
static const char *const platform[] = {
    "java.",
    "javax.",
    "jdk.",
    "sun.",
    "com.sun.",
    "scala.",
    "kotlin.",
    "kotlinx.",
    "clojure.lang.",
    "groovy.lang.",
    "org.codehaus.groovy.",
    "com.google.common.",
    "org.apache.commons.",
    "it.unimi.dsi.fastutil.",
    "org.eclipse.collections.",
    "io.netty.buffer.",
    "io.netty.util.",
};

static bool starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_allocator(const char *name)
{
    return strcasestr(name, "alloc") || strstr(name, "operator new") || strstr(name, "mmap") ||
           strstr(name, "memalign");
}

static enum rank rank_of(const char *name, enum jp_frame_type type, const struct jp_buffer *own)
{
    if (type == JP_FRAME_CLASS || type == JP_FRAME_MARKER)
        return type == JP_FRAME_CLASS ? RANK_CLASS : RANK_MARKER;
    for (size_t at = 0; at < own->size; at += strlen(own->data + at) + 1) {
        if (starts_with(name, own->data + at))
            return RANK_OWN;
    }
    if (type != JP_FRAME_JAVA)
        return is_allocator(name) ? RANK_ALLOCATOR : RANK_NATIVE;
    for (size_t i = 0; i < JP_COUNT(platform); i++) {
        if (starts_with(name, platform[i]))
            return RANK_PLATFORM;
    }
    return RANK_JAVA;
}

/* What a site's stacks have in common, going outwards over the frames of the site's rank. */
struct trunk {
    uint32_t node;   /* The site in one of them, or JP_CALL_ROOT if it has none. */
    uint32_t length; /* How many callers they share. UINT32_MAX while they are all alike. */
};

struct search {
    const struct jp_call_tree *tree;
    uint8_t *ranks;       /* For each frame. */
    struct trunk *trunks; /* For each frame. */
    uint32_t *innermost;  /* For each node: the one that is the site of a stack that ends there. */
};

static uint32_t frame_at(const struct search *search, uint32_t node)
{
    return node == JP_CALL_ROOT ? NO_FRAME : jp_call_tree_node(search->tree, node)->frame;
}

static uint32_t next_caller(const struct search *search, uint32_t node)
{
    const uint32_t caller = search->innermost[jp_call_tree_node(search->tree, node)->parent];
    return caller != JP_CALL_ROOT &&
                   search->ranks[frame_at(search, caller)] == search->ranks[frame_at(search, node)]
               ? caller
               : JP_CALL_ROOT;
}

static void shorten_trunk(const struct search *search, uint32_t node)
{
    struct trunk *trunk = &search->trunks[frame_at(search, node)];
    if (trunk->node == JP_CALL_ROOT)
        *trunk = (struct trunk){node, UINT32_MAX};
    uint32_t other = trunk->node;
    for (uint32_t length = 0; length < trunk->length && node != other; length++) {
        node = next_caller(search, node);
        other = next_caller(search, other);
        if (frame_at(search, node) != frame_at(search, other))
            trunk->length = length;
    }
}

static struct site site_at(const struct search *search, uint32_t node)
{
    const uint32_t frame = frame_at(search, node);
    const uint32_t length = search->trunks[frame].length;
    if (length == UINT32_MAX)
        return (struct site){frame, NO_FRAME};
    for (uint32_t passed = 0; passed <= length && node != JP_CALL_ROOT; passed++)
        node = next_caller(search, node);
    return (struct site){frame, frame_at(search, node)};
}

int sites_find(const struct jp_call_tree *tree, const struct jp_buffer *own,
               struct query_limits *limits, struct site *sites)
{
    JP_AUTO_FREE uint8_t *ranks = calloc(tree->names.count + 1, sizeof(*ranks));
    JP_AUTO_FREE struct trunk *trunks = calloc(tree->names.count + 1, sizeof(*trunks));
    JP_AUTO_FREE uint32_t *innermost = calloc(tree->nodes.count, sizeof(*innermost));
    if (!ranks || !trunks || !innermost)
        return -ENOMEM;
    const struct search search = {tree, ranks, trunks, innermost};
    for (uint32_t frame = 0; frame < tree->names.count; frame++)
        ranks[frame] = rank_of(jp_call_tree_name(tree, frame), jp_call_tree_type(tree, frame), own);
    int result = 0;
    for (uint32_t number = 1; number < tree->nodes.count && result == 0; number++) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        const uint32_t outer = innermost[node->parent];
        const bool wins =
            outer == JP_CALL_ROOT || ranks[node->frame] >= ranks[frame_at(&search, outer)];
        innermost[number] = wins ? number : outer;
        if (node->self > 0)
            shorten_trunk(&search, innermost[number]);
        result = query_limits_check_step(limits);
    }
    for (uint32_t number = 1; number < tree->nodes.count && result == 0; number++) {
        if (jp_call_tree_node(tree, number)->self > 0)
            sites[number] = site_at(&search, innermost[number]);
        result = query_limits_check_step(limits);
    }
    return result;
}
