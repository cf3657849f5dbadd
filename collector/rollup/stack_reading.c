#include "rollup/stack_reading.h"

#include "rollup/sweep.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>

/* Up to so many raw profiles are merged in a moment, so no rollup is needed. */
#define FEW_PROFILES 200

static int add_cut_frames(struct sweep *sweep, const struct rollup *rollup,
                          const struct stored_profile *profile)
{
    const struct stack_query *query = sweep->query;
    struct jp_call_tree *tree = sweep->merge->tree;
    struct jp_intern *sums = &sweep->cuts->frames;
    json_auto_t *fields = json_pack("{ss}", "kind", rollup->kind);
    /* For each frame of the rollup, its latest sum + 1. Most label sets are in the same group. */
    JP_AUTO_FREE uint32_t *latest = calloc(profile->stacks.frames.count + 1, sizeof(*latest));
    if (!latest || json_object_update(fields, rollup->fields) != 0)
        return -ENOMEM;
    const struct cut_frame *cuts = JP_ITEMS(profile->cut_frames, struct cut_frame);
    bool is_selected = false;
    struct cut_sum key = {0};
    for (size_t i = 0; i < JP_LENGTH(profile->cut_frames, struct cut_frame); i++) {
        if (i == 0 || cuts[i].label_set != cuts[i - 1].label_set) {
            const struct jp_labels set = jp_block_labels(&profile->stacks, cuts[i].label_set);
            is_selected = stacks_has_label_set(query, set);
            key.group = is_selected ? stacks_group_node(query, fields, set, tree) : 0;
        }
        if (!is_selected)
            continue;
        const uint32_t frame = cuts[i].frame;
        if (latest[frame] == 0 || cut_sum_at(sweep->cuts, latest[frame] - 1)->group != key.group) {
            key.frame = jp_call_tree_frame(tree, jp_block_frame_name(&profile->stacks, frame),
                                           jp_block_frame_type(&profile->stacks, frame));
            latest[frame] = 1 + jp_intern(sums, &key, sums->key_size);
        }
        if (sums->failed)
            return -ENOMEM;
        struct cut_sum *sum = cut_sum_at(sweep->cuts, latest[frame] - 1);
        sum->self = jp_add_capped(sum->self, cuts[i].self);
        sum->total = jp_add_capped(sum->total, cuts[i].total);
    }
    return 0;
}

/* Where a sealed rollup lacks a label, its totals still count: as stacks that are cut off whole. */
static int visit_as_pruned(struct sweep *sweep, const struct rollup *rollup,
                           struct stored_profile *profile)
{
    struct jp_block *block = &profile->totals;
    const uint32_t frame = jp_block_add_frame(block, JP_PRUNED_FRAME, JP_FRAME_MARKER);
    const uint32_t node = jp_block_add_node(block, JP_BLOCK_ROOT, frame, 0);
    for (uint32_t i = 0; i < block->samples.count; i++)
        JP_ITEMS(block->samples.entries, struct jp_sample)[i].node = node;
    sweep->cuts->bound = jp_add_capped(sweep->cuts->bound, stacks_sum(sweep->query, block));
    return jp_block_failed(block) ? -ENOMEM
                                  : sweep_visit_block(sweep, rollup, &profile->header, block);
}

static int visit_stacks(void *context, size_t index, const struct rollup_content *content)
{
    struct sweep *sweep = context;
    const struct rollup *rollup = &sweep->batch[index];
    AUTO_STORED_PROFILE struct stored_profile profile;
    int result = sweep_read_profile(sweep, index, content, &profile);
    if (result != 0 || !sweep_note_lost_labels(sweep, &profile))
        return result;
    if (sweep_lacks_label(sweep, &profile, false))
        return visit_as_pruned(sweep, rollup, &profile);
    sweep->cuts->bound = jp_add_capped(sweep->cuts->bound, profile.header.bound);
    sweep->cuts->raw_records += rollup->is_sealed ? 0 : rollup->records;
    result = sweep->cuts->sums_frames ? add_cut_frames(sweep, rollup, &profile) : 0;
    return result == 0 ? sweep_visit_block(sweep, rollup, &profile.header, &profile.stacks)
                       : result;
}

static int merge_stacks(struct sweep *sweep)
{
    const struct stack_query *query = sweep->query;
    struct plan *plan = &sweep->plan;
    const bool tests_labels = stacks_tests_labels(query);
    const bool is_auto = query->selection.resolution == RESOLUTION_AUTO && !query->lines;
    if (!tests_labels && sweep_needs_no_plan(plan->source, &query->selection))
        return sweep->read_gap(plan->source, &query->selection, sweep->visit, sweep->context,
                               plan->error);
    /* Even an exact query can pass over the slots whose totals have nothing that it selects. */
    int result = plan_start(plan);
    if (result == 0)
        result = is_auto || tests_labels ? sweep_choose_slots(sweep, FEW_PROFILES)
                                         : plan_cover(plan, RAW_LEVEL);
    return result == 0 ? sweep_settle_and_visit(sweep, visit_stacks) : result;
}

uint32_t find_pruned_frame(const struct jp_call_tree *tree)
{
    uint32_t frame;
    return jp_intern_find(&tree->names, JP_PRUNED_FRAME, strlen(JP_PRUNED_FRAME), &frame)
               ? frame
               : UINT32_MAX;
}

static void count_pruned(const struct jp_call_tree *tree, struct cuts *cuts)
{
    const uint32_t marker = find_pruned_frame(tree);
    for (uint32_t number = 1; cuts->bound > 0 && number < tree->nodes.count; number++) {
        if (jp_call_tree_node(tree, number)->frame == marker)
            cuts->pruned = jp_add_capped(cuts->pruned, jp_call_tree_node(tree, number)->self);
    }
    /* Whatever a figure lacks is in the stacks that were cut short. */
    cuts->bound = JP_MIN(cuts->bound, cuts->pruned);
}

/* Totals seldom lack a label, so they are read once in that hope, and judged first only if it
 * fails. */
static int sum_totals(struct sweep *sweep)
{
    const struct sweep fresh = *sweep;
    struct query_limits *limits = sweep->query->selection.limits;
    const size_t skipped = limits->skipped;
    sweep->skips_judging = true;
    int result = stacks_finish(sweep->merge, sweep_run(sweep, 0, sweep_visit_totals));
    if (result != 0 || !sweep->reading->lost_label[0])
        return result;
    *sweep = fresh;
    sweep->reading->lost_label[0] = '\0';
    limits->skipped = skipped;
    jp_call_tree_free(sweep->merge->tree);
    result = jp_call_tree_init(sweep->merge->tree);
    return stacks_finish(sweep->merge,
                         result == 0 ? sweep_run(sweep, 0, sweep_visit_totals) : result);
}

int read_stacks(struct source *source, const struct stack_query *query, struct reading *reading,
                struct jp_call_tree *tree, struct cuts *cuts, struct jp_error *error)
{
    struct stack_query asked = *query;
    const char *key;
    for (size_t i = 0; (key = stacks_group_key(query, i)); i++)
        asked.selection.with_agent |= strcmp(key, FILTER_KEY_AGENT) == 0;
    if (source->stacks)
        return source->stacks(source, &asked, tree, error);

    struct stack_merge merge = {.query = &asked, .tree = tree, .error = error};
    struct sweep sweep = {.plan = sweep_make_plan(source, &asked.selection, NULL, error),
                          .reading = reading,
                          .read_gap = query->sum_by ? source->outlines : source->records,
                          .visit = stacks_add_record,
                          .context = &merge,
                          .query = &asked,
                          .merge = &merge};
    for (size_t i = 0; (key = stacks_group_key(query, i)); i++)
        sweep.plan.scope = sweep_narrow_scope(sweep.plan.scope, key);
    if (query->sum_by)
        return sum_totals(&sweep);
    sweep.cuts = cuts;
    cuts->frames.key_size = offsetof(struct cut_sum, self);
    cuts->frames.entry_size = sizeof(struct cut_sum);
    const int result = stacks_finish(&merge, merge_stacks(&sweep));
    count_pruned(tree, cuts);
    plan_free(&sweep.plan);
    return result;
}
