#include "query/profile.h"

#include "query/exports.h"
#include "query/frequent_stacks.h"
#include "query/shape.h"
#include "select/selection.h"

#include <errno.h>

static int extend_to_last_report(void *context, json_t *summary)
{
    struct selection *seen = context;
    const int64_t last = jp_field_integer(summary, "lastMillis");
    if (selection_has_process(seen, summary))
        seen->to_millis = JP_MAX(seen->to_millis, last);
    return 0;
}

/* The last report of the selected processes, or the end of the range if that comes first. */
static int find_end(const struct selection *selection, struct source *source, int64_t *end_millis,
                    struct jp_error *error)
{
    struct selection seen = *selection;
    seen.to_millis = 0;
    const int result = source->processes(source, selection, extend_to_last_report, &seen, error);
    *end_millis = JP_MIN(seen.to_millis, selection->to_millis);
    return result;
}

void profile_trim(const struct query *query, struct jp_call_tree *tree, uint32_t focus)
{
    if (query->format->id == FORMAT_TREE)
        jp_call_tree_focus(tree, focus);
    if (!lists_frames(query) && !lists_stacks(query))
        jp_call_tree_trim(tree, focus, query->trim_percent, query->min_width_percent);
}

/* The formats that list frames keep every stack, and apply the search to their rows. */
static bool lists_no_match(const struct query *query, const struct jp_call_tree *tree)
{
    if (!query->frames.search || !lists_frames(query))
        return false;
    for (uint32_t number = 1; number < tree->nodes.count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(tree, number);
        if (node->total > 0 && frame_matches(tree, node->frame, query->frames.search))
            return false;
    }
    return true;
}

void profile_check_found(struct query *query, const struct shaped_tree *shaped)
{
    query->found = jp_call_tree_node(&shaped->tree, shaped->focus)->total > 0 &&
                   !lists_no_match(query, &shaped->tree);
    if (query->found || shaped->whole == 0)
        return;
    if (query->focus.size > 0)
        jp_fail(&query->notice, 0, "no stack starts with the frames of --focus%s",
                query->frames.search ? " and matches --search" : "");
    else
        jp_fail(&query->notice, 0, "no frame contains \"%.80s\"", query->frames.search);
}

int profile_print(const struct query *query, struct source *source,
                  const struct shaped_tree *shaped, const struct comparison *comparison, FILE *out,
                  struct jp_error *error)
{
    const enum format_id format = query->format->id;
    struct merged_profile profile = {
        .tree = &shaped->tree,
        .unit = query_unit(query, source),
        .grouped = query->stacks.by != NULL,
        .focus = shaped->focus,
        .marks_trimmed = query->min_width_percent > 0,
        .frames = query->frames,
        .comparison = comparison,
    };
    if (format == FORMAT_TOP)
        return print_top(&profile, out);
    if (format == FORMAT_FRAMES)
        return print_frames(&profile, out);
    if (format == FORMAT_COLLAPSED)
        return print_collapsed(&profile, out);
    if (query->format->file_name)
        return export_profile(query, source, &shaped->tree, out, error);
    if (lists_stacks(query))
        return print_frequent_stacks(query, source, &profile, out, error);
    const int result = find_end(&query->stacks.selection, source, &profile.end_millis, error);
    return result == 0 ? print_tree(&profile, out) : result;
}

int run_profile(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    struct shaped_tree shaped;
    int result = shape_load(query, &query->stacks.selection, source, &shaped, error);
    if (result == 0)
        result = jp_call_tree_link(&shaped.tree, 0);
    if (result == 0) {
        profile_check_found(query, &shaped);
        profile_trim(query, &shaped.tree, shaped.focus);
        result = profile_print(query, source, &shaped, NULL, out, error);
    }
    jp_call_tree_free(&shaped.tree);
    return result;
}
