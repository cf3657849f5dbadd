#include "query/profile.h"

#include "jvmpulse/model/calls.h"
#include "jvmpulse/model/kind.h"
#include "query/calls.h"
#include "query/generated_frames.h"
#include "query/kinds.h"
#include "query/names.h"
#include "select/selection.h"
#include "support/units.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_STACK_DEPTH 10
#define DEFAULT_STACK_COUNT 10
/* Reversed stacks share few frames, so their tree can be a hundred times the original's size. */
#define MAX_REVERSED_NODES 8000000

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

/* Applies --reverse, --focus and --search to a tree that has been summed, and is not linked. */
static int shape(const struct query *query, struct profile *out, struct jp_error *error)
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

/* Sets query->found, and the notice if it was --focus or --search that left nothing. */
static void check_found(struct query *query, const struct profile *profile)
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

static void trim(const struct query *query, struct profile *profile)
{
    if (query->view == VIEW_TREE)
        jp_call_tree_focus(&profile->tree, profile->focus);
    if (query->view != VIEW_FRAMES && query->view != VIEW_TOP_STACKS)
        jp_call_tree_trim(&profile->tree, profile->focus, query->trim_percent,
                          query->min_width_percent,
                          query->view == VIEW_TREE ? profile_pruned_frame(profile) : UINT32_MAX);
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

/* Fills in everything beside the tree. */
static int describe(struct query *query, struct source *source, struct profile *profile,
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
        status = shape(query, profile, error);
    if (status == 0)
        status = jp_call_tree_link(&profile->tree, 0);
    if (status != 0)
        return status;
    check_found(query, profile);
    trim(query, profile);
    return describe(query, source, profile, error);
}

/* Adds the baseline's nodes to `tree`, and renumbers its cuts. Returns each node's weights, or
 * NULL. */
static struct weights *overlay(struct jp_call_tree *tree, const struct jp_call_tree *baseline,
                               struct cuts *cuts)
{
    JP_AUTO_FREE uint32_t *places = calloc(baseline->nodes.count, sizeof(*places));
    if (!places)
        return NULL;
    for (uint32_t number = 1; number < baseline->nodes.count; number++) {
        const uint32_t parent = places[jp_call_tree_node(baseline, number)->parent];
        places[number] = jp_call_tree_copy_node(baseline, number, tree, parent);
    }
    for (uint32_t i = 0; i < cuts->frames.count; i++) {
        struct cut_sum *cut = cut_sum_at(cuts, i);
        cut->group = places[cut->group];
        cut->frame = jp_call_tree_frame(tree, jp_call_tree_name(baseline, cut->frame),
                                        jp_call_tree_type(baseline, cut->frame));
    }
    struct weights *weights = calloc(tree->nodes.count, sizeof(*weights));
    if (!weights)
        return NULL;
    for (uint32_t number = 1; number < baseline->nodes.count; number++)
        weights[places[number]].base_self = jp_call_tree_node(baseline, number)->self;
    for (uint32_t number = tree->nodes.count - 1; number > JP_CALL_ROOT; number--) {
        struct weights *own = &weights[number];
        struct weights *parent = &weights[jp_call_tree_node(tree, number)->parent];
        own->self = jp_call_tree_node(tree, number)->self;
        own->total = jp_add_capped(own->total, own->self);
        own->base_total = jp_add_capped(own->base_total, own->base_self);
        parent->total = jp_add_capped(parent->total, own->total);
        parent->base_total = jp_add_capped(parent->base_total, own->base_total);
        jp_call_tree_add(tree, number, own->base_self);
    }
    return weights;
}

/* Trims by the sum of both sides, but reports the selection's part of what was dropped. */
static void trim_both(const struct query *query, struct profile *profile)
{
    struct jp_call_tree *tree = &profile->tree;
    for (uint32_t number = 0; number < tree->nodes.count; number++) {
        const struct weights *own = &profile->compared[number];
        jp_call_tree_node(tree, number)->total =
            own->total + profile_scale(profile, own->base_total);
    }
    trim(query, profile);
    tree->trimmed = profile->compared[profile->focus].total;
    for (struct jp_call_walk walk = {.top = profile->focus}; jp_call_tree_step(tree, &walk);) {
        if (!walk.leaving)
            tree->trimmed -= JP_MIN(tree->trimmed, profile->compared[walk.node].self);
    }
}

struct period {
    int64_t from_millis;
    int64_t to_millis;
};

static int note_period(void *periods, const struct process_row *row)
{
    const struct period period = {JP_MAX(row->first_millis, 0), row->last_millis};
    jp_buffer_append(periods, &period, sizeof(period));
    return ((struct jp_buffer *)periods)->failed ? -ENOMEM : 0;
}

static int compare_periods(const void *left, const void *right)
{
    const struct period *a = left;
    const struct period *b = right;
    return JP_COMPARE(a->from_millis, b->from_millis);
}

/* The part of the side's range in which any of its processes was reporting. */
static int measure_time(const struct side *side, uint64_t whole, uint64_t *millis,
                        struct jp_error *error)
{
    const struct selection *selection = &side->stacks.selection;
    JP_AUTO_BUFFER struct jp_buffer periods = {0};
    const int result =
        side->source->processes(side->source, selection, note_period, &periods, error);
    JP_SORT(periods, struct period, compare_periods);
    int64_t counted = selection->from_millis;
    for (size_t i = 0; i < JP_LENGTH(periods, struct period); i++) {
        const struct period *period = JP_ITEMS(periods, struct period) + i;
        const int64_t from = JP_MAX(period->from_millis, counted);
        counted = JP_MAX(from, JP_MIN(period->to_millis, selection->to_millis));
        *millis += (uint64_t)(counted - from);
    }
    if (result != 0 || *millis > 0 || whole == 0)
        return result;
    return jp_fail(error, -EINVAL, "--scale time needs to know how long each side lasted, and %s",
                   side->source->unit_unknown
                       ? "collapsed stacks have no times"
                       : "no process of one side reported for any length of time; to choose a run, "
                         "give its times and not the key run");
}

static int measure(const struct query *query, const struct side sides[2], struct profile *profile,
                   struct jp_error *error)
{
    profile->scaling = query->scaling;
    if (query->scaling == SCALE_TOTAL) {
        profile->measure = profile->whole;
        profile->base_measure = profile->base_whole;
    }
    if (query->scaling != SCALE_TIME)
        return 0;
    const int result = measure_time(&sides[0], profile->whole, &profile->measure, error);
    return result == 0 ? measure_time(&sides[1], profile->base_whole, &profile->base_measure, error)
                       : result;
}

/* Lays the baseline's tree over the selection's, so that each node has the weights of both. */
static int compare(struct query *query, struct profile *profile, const struct profile *baseline)
{
    profile->compared = overlay(&profile->tree, &baseline->tree, &profile->base_cuts);
    if (!profile->compared || jp_call_tree_link(&profile->tree, 0) != 0)
        return -ENOMEM;
    check_found(query, profile);
    query->found = query->found && profile->whole > 0 && profile->base_whole > 0;
    if (profile->whole > 0 && profile->base_whole == 0)
        jp_fail(&query->notice, 0, "the baseline has no %s samples, so every frame counts as new",
                query->baseline.kind);
    trim_both(query, profile);
    return 0;
}

static uint32_t copy_frame(const struct jp_call_tree *from, uint32_t frame, const json_t *renames,
                           struct jp_call_tree *to)
{
    return jp_call_tree_frame(to, generated_frame_rename(renames, jp_call_tree_name(from, frame)),
                              jp_call_tree_type(from, frame));
}

/* Gives the baseline's generated frames the selection's names; see generated_frames.h. */
static int rename_baseline(const struct jp_call_tree *own, struct jp_call_tree *tree,
                           struct cuts *cuts)
{
    json_auto_t *renames = json_object();
    const int result = generated_frames_match(&own->names, &tree->names, renames);
    if (result != 0 || json_object_size(renames) == 0)
        return result;
    struct jp_call_tree old __attribute__((cleanup(jp_call_tree_free))) = *tree;
    JP_AUTO_FREE uint32_t *places = calloc(old.nodes.count, sizeof(*places));
    if (jp_call_tree_init(tree) != 0 || !places)
        return -ENOMEM;
    for (uint32_t number = 1; number < old.nodes.count; number++) {
        const struct jp_call_node *node = jp_call_tree_node(&old, number);
        places[number] = jp_call_tree_child(tree, places[node->parent],
                                            copy_frame(&old, node->frame, renames, tree));
        jp_call_tree_add(tree, places[number], node->self);
    }
    for (uint32_t i = 0; i < cuts->frames.count; i++) {
        struct cut_sum *cut = cut_sum_at(cuts, i);
        cut->group = places[cut->group];
        cut->frame = copy_frame(&old, cut->frame, renames, tree);
    }
    return jp_call_tree_failed(tree) ? -ENOMEM : 0;
}

int diff_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct profile *profile = result;
    struct profile baseline = {0};
    struct side sides[] = {
        {query->stacks, source, &profile->tree, .cuts = &profile->cuts},
        {query->stacks, query->baseline_source ? query->baseline_source : source, &baseline.tree,
         .cuts = &profile->base_cuts},
    };
    sides[1].stacks.selection = query->baseline;
    int status = sums_read(query, sides, JP_COUNT(sides), error);
    if (status == 0)
        status = rename_baseline(&profile->tree, &baseline.tree, &profile->base_cuts);
    if (status == 0)
        status = shape(query, profile, error);
    if (status == 0)
        status = shape(query, &baseline, error);
    profile->base_whole = baseline.whole;
    if (status == 0)
        status = measure(query, sides, profile, error);
    if (status == 0)
        status = compare(query, result, &baseline);
    profile_free(&baseline);
    return status == 0 ? describe(query, source, result, error) : status;
}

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
