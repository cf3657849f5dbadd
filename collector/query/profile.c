#include "query/profile_formats.h"
#include "query/request.h"
#include "query/selection.h"
#include "query/stacks.h"

#include <errno.h>

static int merge_stacks(const struct stack_query *query, struct source *source,
                        struct jp_call_tree *tree, struct jp_error *error)
{
    if (source->stacks)
        return source->stacks(source, query, tree, error);
    struct stack_merge merge = {query, tree, error, NULL};
    const int result = selection_scan(&query->selection, source, stacks_add_record, &merge, error);
    return stacks_finish(&merge, result);
}

static const char *unit_of(const struct query *query, const struct source *source)
{
    if (query->stacks.use_samples)
        return "samples";
    if (query->kind)
        return query->kind->unit;
    return source->unit_unknown ? "count" : profile_kinds->unit;
}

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

static int print_profile(struct query *query, struct source *source, struct jp_call_tree *tree,
                         FILE *out, struct jp_error *error)
{
    const enum format_id format = query->format->id;
    if (jp_call_tree_link(tree, format == FORMAT_TOP ? 0 : query->trim_percent) != 0)
        return -ENOMEM;
    query->found = jp_call_tree_node(tree, JP_CALL_ROOT)->total > 0;
    struct merged_profile profile = {
        .tree = tree, .unit = unit_of(query, source), .grouped = query->stacks.by != NULL};
    if (format == FORMAT_TOP)
        return print_top(&profile, out);
    if (format == FORMAT_COLLAPSED)
        return print_collapsed(&profile, out);
    const int result = find_end(&query->stacks.selection, source, &profile.end_millis, error);
    return result == 0 ? print_tree(&profile, out) : result;
}

int run_profile(struct query *query, struct source *source, FILE *out, struct jp_error *error)
{
    struct jp_call_tree tree;
    int result = jp_call_tree_init(&tree);
    if (result == 0)
        result = merge_stacks(&query->stacks, source, &tree, error);
    if (result == 0)
        result = print_profile(query, source, &tree, out, error);
    jp_call_tree_free(&tree);
    return result;
}
