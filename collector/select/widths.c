#include "select/widths.h"

#include <errno.h>
#include <string.h>

/* Marks the focus's path as shown. False if it breaks off; hidden weight may yet continue it. */
static bool find_focus(struct widths *widths, const struct jp_call_tree *tree,
                       const struct jp_buffer *path, uint32_t *focus)
{
    size_t at = 0;
    *focus = JP_CALL_ROOT;
    widths->of_node[JP_CALL_ROOT] = SHOWN;
    for (uint32_t number = 1; path && at < path->size && number < widths->count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        if (node->parent != *focus ||
            strcmp(jp_call_tree_name(tree, node->frame), path->data + at) != 0)
            continue;
        *focus = number;
        widths->of_node[number] = SHOWN;
        at += strlen(path->data + at) + 1;
    }
    return !path || at == path->size;
}

static void mark_under(struct widths *widths, const struct jp_call_tree *tree, double percent,
                       uint32_t focus, const uint64_t *totals)
{
    /* A little lower than jp_call_tree_trim() draws the line, which it rounds. */
    const double least = (double)totals[focus] * (percent / 100 * 0.999 - 1e-9);
    for (uint32_t number = focus + 1; number < widths->count; number++) {
        const uint32_t parent = jp_call_tree_node(tree, number)->parent;
        const double total = (double)totals[number];
        if (parent >= focus && widths->of_node[parent] != NARROW && total >= least * 0.8)
            widths->of_node[number] = total >= least ? SHOWN : NEARLY_SHOWN;
    }
}

static bool measure(struct widths *widths, const struct jp_call_tree *tree,
                    const struct stack_query *query)
{
    JP_AUTO_FREE uint64_t *totals = calloc(tree->nodes.count, sizeof(*totals));
    widths->of_node = calloc(tree->nodes.count, sizeof(*widths->of_node));
    if (!totals || !widths->of_node)
        return false;
    widths->count = tree->nodes.count;
    for (uint32_t number = widths->count; number-- > 0;) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        totals[number] = jp_add_capped(totals[number], node->self);
        if (number != JP_CALL_ROOT)
            totals[node->parent] = jp_add_capped(totals[node->parent], totals[number]);
    }
    uint32_t focus;
    if (find_focus(widths, tree, query->focus, &focus))
        mark_under(widths, tree, query->min_width_percent, focus, totals);
    widths->total = totals[JP_CALL_ROOT];
    return true;
}

int widths_update(struct widths *widths, const struct jp_call_tree *tree,
                  const struct stack_query *query)
{
    const struct widths former = *widths;
    *widths = (struct widths){0};
    int result = measure(widths, tree, query) ? 0 : -ENOMEM;
    for (uint32_t node = 0; node < widths->count && result == 0; node++)
        result = widths->of_node[node] == SHOWN && widths_of(&former, node) == NARROW;
    free(former.of_node);
    return widths->total == INT64_MAX ? 0 : result;
}
