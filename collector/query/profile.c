#include "query/profile.h"

#include "jvmpulse/model/calls.h"
#include "jvmpulse/model/kind.h"
#include "query/calls.h"
#include "query/kinds.h"
#include "query/names.h"
#include "select/selection.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_STACK_DEPTH 10
#define DEFAULT_STACK_COUNT 10

/* A thread that waits inside a request, a timed call or I/O with a peer is not idle. */
static bool asks_for_waits(const struct selection *selection)
{
    static const char *const keys[] = {"state", JP_LABEL_ENDPOINT, JP_LABEL_PEER};
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        for (size_t key = 0; key < JP_COUNT(keys); key++) {
            if (!filter->excludes && strcmp(filter->key, keys[key]) == 0 &&
                (*filter->value || key == 0))
                return true;
        }
    }
    return selection->profiles == PROFILES_OF_CALLS;
}

/* Idle threads would fill a list of wall stacks, so it has them only if they are asked for. */
static int prepare_top_stacks(struct query *query, struct jp_error *error)
{
    struct stack_query *stacks = &query->stacks;
    if (stacks->by || query->reverse || query->focus.size > 0)
        return jp_fail(error, -EINVAL, "the format %s takes no --by, --reverse or --focus",
                       query->format->name);
    stacks->by = "process";
    stacks->depth = stacks->depth > 0 ? stacks->depth : DEFAULT_STACK_DEPTH;
    query->limit = query->limit > 0 ? query->limit : DEFAULT_STACK_COUNT;
    if (!query->has_state && !asks_for_waits(&stacks->selection) &&
        jp_kind_find(query->kind) == &jp_kinds[JP_KIND_WALL])
        stacks->states = STATES_BUSY;
    return 0;
}

/* A report holds whole trees, and its reader shapes them. */
static int prepare_report(struct query *query, struct jp_error *error)
{
    if (query->reverse || query->focus.size > 0 || query->search)
        return jp_fail(error, -EINVAL,
                       "the format html takes no --reverse, --focus or --search: the report has "
                       "controls for them");
    query->stacks.by_kind = true;
    query->stacks.selection.kind = query->kind;
    query->trim_percent = 0;
    query->min_width_percent = 0;
    return 0;
}

int profile_prepare(struct query *query, struct jp_error *error)
{
    const struct jp_kind *kind = jp_kind_find(query->kind);
    if (query->scaling == SCALE_TIME && kind && kind->is_level)
        return jp_fail(error, -EINVAL,
                       "the kind %s gives the state at a window's end, so it has no rate for "
                       "--scale time; use total or none",
                       kind->name);
    if (query->order == ORDER_DEFAULT)
        query->order = query->type->has_baseline ? ORDER_CHANGE : ORDER_SELF;
    int result = query_prepare_kind(query, error);
    if (result == 0)
        result = calls_prepare(query, error);
    if (result == 0 && query->view == VIEW_REPORT)
        return prepare_report(query, error);
    return result == 0 && query->view == VIEW_TOP_STACKS ? prepare_top_stacks(query, error)
                                                         : result;
}

struct process_scan {
    const struct selection *selection;
    struct profile *profile;
};

/* Returns 1 once no other process can matter. */
static int note_last_report(void *context, const struct process_row *row)
{
    const struct process_scan *scan = context;
    struct profile *profile = scan->profile;
    profile->end_millis = JP_MAX(profile->end_millis, row->last_millis);
    return profile->end_millis >= scan->selection->to_millis;
}

/* The last report of any process that passes the filters, or the range's end if that is earlier. */
static int find_end(struct process_scan *scan, struct source *source, struct jp_error *error)
{
    struct selection wider = *scan->selection;
    wider.to_millis = INT64_MAX;
    int result = source->processes(source, &wider, note_last_report, scan, error);
    if (result == 0 && scan->profile->end_millis < wider.from_millis) {
        wider.from_millis = INT64_MIN;
        result = source->processes(source, &wider, note_last_report, scan, error);
    }
    return JP_MIN(result, 0);
}

static int note_exported_process(void *context, const struct process_row *row)
{
    const struct process_scan *scan = context;
    struct profile *profile = scan->profile;
    const int64_t first = JP_MAX(row->first_millis, scan->selection->from_millis);
    if (json_array_size(profile->processes) == 0 || first < profile->start_millis)
        profile->start_millis = first;
    profile->end_millis = JP_MAX(profile->end_millis, row->last_millis);
    /* A report gets passed around, so it learns nothing of command lines and settings. */
    json_t *process = json_pack("{ss* ss*}", "service", row->texts[PROCESS_SERVICE], "host",
                                row->texts[PROCESS_HOST]);
    return json_array_append_new(profile->processes, process) == 0 ? 0 : -ENOMEM;
}

#define PROCESS_FRAME "[process="

static int note_summary(void *summaries, const struct process_row *row)
{
    JP_AUTO_BUFFER struct jp_buffer frame = {0};
    jp_buffer_printf(&frame, PROCESS_FRAME "%s]", row->texts[PROCESS_UUID]);
    const double pid = row->numbers[PROCESS_PID];
    json_t *summary = json_pack("{ss ss* ss* sI}", "processUuid", row->texts[PROCESS_UUID],
                                "service", row->texts[PROCESS_SERVICE], "host",
                                row->texts[PROCESS_HOST], "pid", (json_int_t)(pid > 0 ? pid : 0));
    return json_object_set_new(summaries, frame.data, summary) != 0 || frame.failed ? -ENOMEM : 0;
}

/* Of the processes that are the tree's root frames. */
static int find_summaries(const struct process_scan *scan, struct source *source,
                          struct jp_error *error)
{
    const struct jp_call_tree *tree = &scan->profile->tree;
    const size_t skipped = strlen(PROCESS_FRAME);
    json_auto_t *uuids = json_object();
    for (uint32_t group = jp_call_tree_node(tree, JP_CALL_ROOT)->first_child; group != JP_CALL_ROOT;
         group = jp_call_tree_node(tree, group)->next_sibling) {
        const char *name = jp_call_tree_name(tree, jp_call_tree_node(tree, group)->frame);
        if (strncmp(name, PROCESS_FRAME, skipped) == 0 && name[skipped] &&
            json_object_setn_nocheck(uuids, name + skipped, strlen(name) - skipped - 1,
                                     json_true()) != 0)
            return -ENOMEM;
    }
    scan->profile->summaries = json_object();
    return source_find_processes(source, "process", uuids, scan->selection->limits, note_summary,
                                 scan->profile->summaries, error);
}

/* Adds what the view needs to know of the selected processes. */
static int add_processes(const struct query *query, struct source *source, struct profile *profile,
                         struct jp_error *error)
{
    struct process_scan scan = {&query->stacks.selection, profile};
    int result = 0;
    if (query->view == VIEW_TREE) {
        result = find_end(&scan, source, error);
    } else if (query->view == VIEW_EXPORT || query->view == VIEW_REPORT) {
        profile->processes = json_array();
        result = source->processes(source, scan.selection, note_exported_process, &scan, error);
    } else if (query->view == VIEW_TOP_STACKS) {
        result = find_summaries(&scan, source, error);
    }
    if (query->view == VIEW_TREE || json_array_size(profile->processes) > 0)
        profile->end_millis = JP_MIN(profile->end_millis, scan.selection->to_millis);
    return result;
}

/* Only a list of frames has their cut-off parts, and only a tree keeps what narrow() takes off. */
static void state_bound(struct query *query, const struct profile *profile)
{
    const bool lists_frames = query->view == VIEW_FRAMES;
    const bool is_whole =
        query->view == VIEW_TREE || (query->focus.size == 0 && (lists_frames || !query->search));
    jp_fail(&query->cut, 0, "from pruned rollups: %sno %s is low by more than %s%s%s",
            is_whole ? "the total is exact, and " : "", lists_frames ? "frame" : "call path",
            format_value(profile->unit, profile->cuts.bound).text,
            profile->compared ? ", or in the baseline " : "",
            profile->compared ? format_value(profile->unit, profile->base_cuts.bound).text : "");
}

int profile_describe(struct query *query, struct source *source, struct profile *profile,
                     struct jp_error *error)
{
    int result = names_find_unit(query, source, &profile->unit, error);
    if (result == 0 && query->view == VIEW_REPORT)
        result = kinds_list(&query->stacks.selection, source, &profile->kinds, error);
    if (result != 0)
        return result;
    if (profile->cuts.bound > 0 || profile->base_cuts.bound > 0)
        state_bound(query, profile);
    profile->kind = source->unit_unknown ? query->kind : query->stacks.selection.kind;
    profile->grouped = query->stacks.by != NULL;
    profile->marks_trimmed = query->min_width_percent > 0;
    profile->shows_lines = query->stacks.lines;
    profile->search = query->search;
    profile->order = query->order;
    profile->limit = query->limit;
    return add_processes(query, source, profile, error);
}

int profile_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct profile *profile = result;
    struct side side = {query->stacks, source, &profile->tree, .cuts = &profile->cuts};
    side.stacks.lines |= query->view == VIEW_REPORT;
    int status = sums_read(query, &side, 1, error);
    if (status == 0)
        status = profile_shape(query, profile, error);
    if (status == 0)
        status = jp_call_tree_link(&profile->tree, 0);
    if (status != 0)
        return status;
    profile_check_found(query, profile);
    profile_trim(query, profile);
    return profile_describe(query, source, profile, error);
}
