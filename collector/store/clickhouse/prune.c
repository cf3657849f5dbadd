#include "prune.h"

#include "jvmpulse/call_tree.h"

#include <inttypes.h>
#include <string.h>

/* The narrowest shown node expects 24 sampled stacks, and has under 6 three times in a million. */
#define EXPECTED_HITS 24
#define MARGIN 4
/* A binary search for the number of wide frames. A stack with the most that it finds stays whole.
 */
#define SEARCH_FIRST_STEP 256
#define SEARCH_MOST "511"

static bool has_focus(const struct summing *summing)
{
    return summing->query->focus && summing->query->focus->size > 0;
}

/* A name has an id for each frame type that it came with. */
static void put_frame_test(struct select *select, const struct summing *summing, const char *name,
                           size_t depth)
{
    select_put(select, "1");
    for (uint32_t i = 0; i < summing->frames.count; i++) {
        const struct frame *frame = jp_intern_entry(&summing->frames, i);
        const char *content = jp_intern_entry(&summing->contents, frame->content - 1);
        if (strcmp(content + 1, name) == 0)
            jp_buffer_printf(&select->sql,
                             " AND reinterpretAsUInt64(substring(path, %zu, 8)) != %" PRIu64,
                             depth * ID_BYTES + 1, frame->id);
    }
}

/* 0 for a stack through the focus; else the number of frames that show that it strays. */
static void put_straying(struct select *select, const struct summing *summing)
{
    if (!has_focus(summing)) {
        select_put(select, "toUInt64(0)");
        return;
    }
    const struct jp_buffer *focus = summing->query->focus;
    const char *name = focus->data;
    select_put(select, "toUInt64(multiIf(");
    if (summing->query->by) {
        select_put(select, "roots != concat(");
        select_put_text(select, name);
        select_put(select, ", '\\0'), 1, ");
        name += strlen(name) + 1;
    }
    for (size_t depth = 0; name < focus->data + focus->size; name += strlen(name) + 1, depth++) {
        put_frame_test(select, summing, name, depth);
        jp_buffer_printf(&select->sql, ", %zu, ", depth + 1);
    }
    select_put(select, "0))");
}

static void put_focused_stacks(struct select *select, const struct summing *summing, uint64_t step)
{
    summing_put_stacks(select, summing, step);
    select_put(select, " WHERE ");
    put_straying(select, summing);
    select_put(select, " = 0");
}

static int note_total(void *context, struct wire_row *row, struct jp_error *error)
{
    *(uint64_t *)context = wire_number(row);
    return 0;
}

int prune_find_least(const struct summing *summing, uint64_t *out, struct jp_error *error)
{
    AUTO_SELECT struct select select = summing_select(summing);
    select_put(&select, "SELECT " CAPPED_SUM("total") " FROM ");
    if (has_focus(summing)) {
        put_focused_stacks(&select, summing, 1);
    } else {
        summing_put_label_sets(&select, summing);
        select_put(&select, " ARRAY JOIN amounts AS total");
    }
    uint64_t total = 0;
    const int result = select_run(&select, note_total, &total, error);
    /* A little less, against rounding. */
    const double share = JP_MIN(summing->query->min_width_percent / 100, 1) * 0.999 - 1e-9;
    *out = share > 0 ? (uint64_t)((double)total * share) : 0;
    return result;
}

/* A subquery for the hashes of the paths that may be wide. With one, it has all of its prefixes. */
static void put_wide_paths(struct select *select, const struct summing *summing, uint64_t least)
{
    const uint64_t step = JP_MAX(least / EXPECTED_HITS, 1);
    jp_buffer_printf(&select->sql,
                     "(SELECT cityHash64(substring(path, 1, 8 * (level + 1))) AS prefix FROM"
                     " (SELECT path, greatest(total, %" PRIu64 ") AS estimate FROM ",
                     step);
    put_focused_stacks(select, summing, step);
    jp_buffer_printf(&select->sql,
                     ") ARRAY JOIN range(least(intDiv(length(path), 8), " SEARCH_MOST ")) AS level"
                     " GROUP BY prefix HAVING sum(toFloat64(estimate)) >= %" PRIu64 ")",
                     least / MARGIN);
}

/* A subquery for each step of the search: arrayFold() would copy every path at each. */
static void put_search(struct select *select, const struct summing *summing)
{
    for (unsigned step = 1; step <= SEARCH_FIRST_STEP; step *= 2)
        jp_buffer_printf(&select->sql,
                         "(SELECT roots, total, stack, path, wide%u + %u * (cityHash64(substring("
                         "path, 1, 8 * (wide%u + %u))) IN (SELECT arrayJoin(wide_paths)))"
                         " AS wide%u FROM ",
                         2 * step, step, 2 * step, step, step);
    jp_buffer_printf(&select->sql, "(SELECT *, toUInt64(0) AS wide%u FROM ",
                     2U * SEARCH_FIRST_STEP);
    summing_put_stacks(select, summing, 1);
    for (unsigned step = 1; step <= 2 * SEARCH_FIRST_STEP; step *= 2)
        select_put(select, ")");
}

void prune_put_statement(struct select *select, const struct summing *summing, uint64_t least)
{
    select_put(select, "WITH (SELECT groupArray(prefix) FROM ");
    put_wide_paths(select, summing, least);
    select_put(select, ") AS wide_paths SELECT roots, " CAPPED_SUM("total"));
    select_put(select, ", toUInt64(stack != 0) AS has_stack, toUInt64(strays = 0"
                       " AND wide < " SEARCH_MOST " AND 8 * (wide + 1) < length(path)) AS is_cut,"
                       " substring(path, 1, 8 * multiIf(strays > 0, strays, is_cut > 0, wide + 1,"
                       " length(path))) AS kept FROM (SELECT roots, total, stack, path, ");
    put_straying(select, summing);
    select_put(select, " AS strays, wide1 AS wide FROM ");
    put_search(select, summing);
    select_put(select, ") GROUP BY roots, has_stack, is_cut, kept");
}

int prune_check(const struct summing *summing, uint64_t least, struct jp_error *error)
{
    const struct jp_call_tree *tree = summing->tree;
    JP_AUTO_FREE uint64_t *totals = calloc(tree->nodes.count, sizeof(*totals));
    if (!totals)
        return fail_for_memory(error);
    for (uint32_t number = tree->nodes.count - 1; number > JP_CALL_ROOT; number--) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        totals[number] = jp_add_capped(totals[number], node->self);
        totals[node->parent] = jp_add_capped(totals[node->parent], totals[number]);
    }
    const uint32_t *cut = (const uint32_t *)summing->cut_nodes.data;
    for (size_t i = 0; i < summing->cut_nodes.size / sizeof(*cut); i++) {
        if (totals[cut[i]] >= least)
            return -EAGAIN;
    }
    return 0;
}
