#include "query/diff.h"

#include "query/generated_frames.h"
#include "support/units.h"

#include <errno.h>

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
    profile_trim(query, profile);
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
    profile_check_found(query, profile);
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
        status = profile_shape(query, profile, error);
    if (status == 0)
        status = profile_shape(query, &baseline, error);
    profile->base_whole = baseline.whole;
    if (status == 0)
        status = measure(query, sides, profile, error);
    if (status == 0)
        status = compare(query, result, &baseline);
    profile_free(&baseline);
    return status == 0 ? profile_describe(query, source, result, error) : status;
}
