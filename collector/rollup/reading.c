#include "rollup/reading.h"

#include "rollup/figures.h"
#include "rollup/plan.h"
#include "rollup/profile.h"
#include "select/query_limits.h"
#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>

/* Up to so many raw records are read in about a tenth of a second, so no rollup is needed. */
#define FEW_PROFILES 200
#define FEW_OUTLINES 3000
/* A result over time has fewer slots than this, unless they are days. */
#define MAX_STEPS 400
/* A filter that leaves a rollup under this many times its bound is too thin for it. */
#define THIN_FACTOR 20
/* If no more rollups are too thin, the samples are likely to be in a few of their shorter slots. */
#define MAX_THIN_ROLLUPS 16

/* One reading of a selection. */
struct scan {
    struct plan plan;
    struct reading *reading;
    /* Reads a gap's raw records. */
    int (*read_gap)(struct source *source, const struct selection *selection, record_visitor visit,
                    void *context, struct jp_error *error);
    record_visitor visit;
    void *context;
    const struct rollup *batch; /* Those that are being read. */

    const struct stack_query *query; /* Of a reading of profiles: it says which labels are read. */
    bool skips_judging;              /* See sum_totals(). */

    /* Of a reading of stacks. */
    struct stack_merge *merge;
    struct cuts *cuts; /* NULL where only totals are summed. */
};

static enum rollup_scope narrow_for(enum rollup_scope scope, const char *key)
{
    if (!key || filter_key_labels_samples(key))
        return scope;
    if (strcmp(key, "service") == 0)
        return JP_MIN(scope, SCOPE_SERVICE);
    return strcmp(key, "appId") == 0 ? JP_MIN(scope, SCOPE_APPLICATION) : SCOPE_PROCESS;
}

/* The widest scope whose rollups have every key of processes that is tested or read. */
static struct plan make_plan(struct source *source, const struct selection *selection,
                             const char *by, struct jp_error *error)
{
    enum rollup_scope scope = narrow_for(selection->with_agent ? SCOPE_PROCESS : SCOPE_FLEET, by);
    for (size_t i = 0; i < selection->filter_count; i++)
        scope = narrow_for(scope, selection->filters[i].key);
    return (struct plan){.source = source, .selection = selection, .scope = scope, .error = error};
}

/* Whether raw records alone are to be read, and nothing is to be said of any that are gone. */
static bool needs_no_plan(const struct source *source, const struct selection *selection)
{
    return !source->rollups || (!source->freeze && selection->resolution != RESOLUTION_AUTO);
}

/* Plans with the longest slots that the reading can use, or with none if `few` records suffice. */
static int choose_slots(struct scan *scan, int64_t few)
{
    struct plan *plan = &scan->plan;
    const int result = plan_cover(plan, LONGEST_LEVEL);
    int64_t records = 0;
    int64_t first = INT64_MAX;
    int64_t last = 0;
    int used = 0;
    for (size_t i = 0; i < rollup_list_count(&plan->rollups); i++) {
        const struct rollup *rollup = rollup_list_at(&plan->rollups, i);
        records += rollup->records;
        first = JP_MIN(first, rollup->first_millis);
        last = JP_MAX(last, rollup->last_millis);
        used = JP_MAX(used, rollup->level);
    }
    if (result != 0 || records == 0)
        return result;
    if (records <= few)
        return plan_prefer_raw(plan, (struct gap){first, last + 1});
    if (!scan->reading->in_steps)
        return 0;
    int level = 0;
    while (level < LONGEST_LEVEL && (last - first) / slot_span(level) >= MAX_STEPS)
        level++;
    scan->reading->step_millis = slot_span(level);
    return level < used ? plan_cover(plan, level) : 0;
}

/* What a visitor gets as a record's fields: the rollup's, over those of `own`, which it changes. */
static int complete(const struct rollup *rollup, json_t *own)
{
    if (!json_object_get(own, ROLLUP_FIELD))
        json_object_set_new(own, ROLLUP_FIELD, json_object());
    const int failed = json_object_set_new(json_object_get(own, ROLLUP_FIELD), "spanMillis",
                                           json_integer(slot_span(rollup->level))) |
                       json_object_set_new(own, "type", json_string(rollup->type)) |
                       json_object_set_new(own, "processUuid", json_string("")) |
                       json_object_update(own, rollup->fields);
    return failed ? -ENOMEM : 0;
}

int64_t reading_span(const struct jp_record *record)
{
    return record->is_rollup
               ? jp_field_integer(json_object_get(record->json, ROLLUP_FIELD), "spanMillis")
               : 0;
}

int64_t reading_step(const struct reading *reading, const struct jp_record *record)
{
    return JP_MAX(JP_MAX(reading->step_millis, reading_span(record)), ROLLUP_MINUTE_MILLIS);
}

static int visit_fields(struct scan *scan, const struct rollup *rollup, json_t *fields,
                        struct jp_block *block)
{
    JP_AUTO_RECORD struct jp_record record = {0};
    int result = complete(rollup, fields);
    if (result == 0)
        result = jp_record_from_rollup(fields, block, &record);
    return result == 0 ? scan->visit(scan->context, &record) : result;
}

static int visit_figures(void *context, size_t index, const struct rollup_content *content)
{
    struct scan *scan = context;
    json_auto_t *records = NULL;
    int result = query_limits_check_time(scan->plan.selection->limits);
    if (result == 0)
        result = figures_read(content, &records, scan->plan.error);
    for (size_t i = 0; result == 0 && i < json_array_size(records); i++)
        result = visit_fields(scan, &scan->batch[index], json_array_get(records, i), NULL);
    return result;
}

/* Takes the block. A level is its latest record, so it has that one's time. */
static int visit_block(struct scan *scan, const struct rollup *rollup,
                       const struct profile_header *header, struct jp_block *block)
{
    const json_int_t start = header->is_level ? rollup->last_millis : rollup->first_millis;
    json_auto_t *fields =
        json_pack("{ss ss sI sI sI sI}", "kind", rollup->kind, "unit", header->unit, "seq",
                  (json_int_t)header->seq, "startMillis", start, "epochMillis", start,
                  QUERY_SKIPPED_FIELD, (json_int_t)header->skipped);
    return fields ? visit_fields(scan, rollup, fields, block) : -ENOMEM;
}

static int read_profile(struct scan *scan, size_t index, const struct rollup_content *content,
                        struct stored_profile *out)
{
    const int result = stored_profile_read(&scan->batch[index], content, out, scan->plan.error);
    return result == 0 ? query_limits_check_time(scan->plan.selection->limits) : result;
}

static bool reads_label(const struct scan *scan, const char *key)
{
    const char *by = scan->reading->by;
    return stacks_reads_label(scan->query, key) || (by && strcmp(key, by) == 0);
}

/* Whether the rollup's totals, or else its stacks, have lost a label that the query reads. */
static bool lacks_label(const struct scan *scan, const struct stored_profile *profile,
                        bool of_totals)
{
    for (uint32_t i = 0; scan->query && i < profile->header.dropped_keys.count; i++) {
        const char *key = jp_intern_entry(&profile->header.dropped_keys, i);
        if (reads_label(scan, key) && (!of_totals || !totals_have_key(&profile->totals, key)))
            return true;
    }
    return false;
}

/* For a rollup that no finer data can replace. Returns whether the query's filters can judge it. */
static bool note_lost_labels(struct scan *scan, const struct stored_profile *profile)
{
    struct reading *reading = scan->reading;
    bool can_judge = true;
    for (uint32_t i = 0; scan->query && i < profile->header.dropped_keys.count; i++) {
        const char *key = jp_intern_entry(&profile->header.dropped_keys, i);
        const bool is_read = reading->lists_labels || reads_label(scan, key);
        if (!is_read || totals_have_key(&profile->totals, key))
            continue;
        (void)snprintf(reading->lost_label, sizeof(reading->lost_label), "%s", key);
        const struct stack_query filters = {.selection = scan->query->selection,
                                            .states = scan->query->states};
        can_judge = can_judge && !stacks_reads_label(&filters, key);
    }
    return can_judge;
}

static int visit_totals(void *context, size_t index, const struct rollup_content *content)
{
    struct scan *scan = context;
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = read_profile(scan, index, content, &profile);
    if (result != 0 || !note_lost_labels(scan, &profile))
        return result;
    return visit_block(scan, &scan->batch[index], &profile.header, &profile.totals);
}

static int read_batch(struct scan *scan, const struct rollup *rollups, size_t count,
                      bool with_stacks, content_visitor visit, void *context)
{
    struct source *source = scan->plan.source;
    scan->batch = rollups;
    return count == 0 ? 0
                      : source->rollups->read(source, rollups, count, with_stacks, visit, context,
                                              scan->plan.error);
}

static int compare_rollups(const void *left, const void *right)
{
    const struct rollup *a = left;
    const struct rollup *b = right;
    return a->first_millis != b->first_millis ? JP_COMPARE(a->first_millis, b->first_millis)
                                              : JP_COMPARE(a->digest, b->digest);
}

/* Visits the rollups and the plan's gaps, oldest first. */
static int run(struct scan *scan, struct rollup_list *rollups, content_visitor visit)
{
    const struct plan *plan = &scan->plan;
    struct reading *reading = scan->reading;
    const size_t count = rollup_list_count(rollups);
    reading->rollups += count;
    reading->sealed_until_millis = JP_MAX(reading->sealed_until_millis, plan->sealed_until_millis);
    reading->cut_span_millis = JP_MAX(reading->cut_span_millis, plan->cut_span_millis);
    reading->omits_sealed |= plan->selection->resolution == RESOLUTION_EXACT;
    JP_SORT(rollups->items, struct rollup, compare_rollups);
    const size_t gap_count = JP_LENGTH(plan->gaps, struct gap);
    int result = 0;
    for (size_t i = 0, done = 0; result == 0 && i <= gap_count; i++) {
        const struct gap *gap = i < gap_count ? JP_ITEMS(plan->gaps, struct gap) + i : NULL;
        size_t end = done;
        while (end < count && (!gap || rollup_list_at(rollups, end)->first_millis < gap->to_millis))
            end++;
        if (end > done)
            result = read_batch(scan, rollup_list_at(rollups, done), end - done, scan->cuts != NULL,
                                visit, scan);
        done = end;
        if (result == 0 && gap) {
            struct selection part = *plan->selection;
            part.from_millis = gap->from_millis;
            part.to_millis = gap->to_millis;
            result = scan->read_gap(plan->source, &part, scan->visit, scan->context, plan->error);
        }
    }
    return result;
}

/* Which of a plan's rollups give way to their inputs. */
struct verdicts {
    struct scan *scan;
    bool *must;
    bool *thin;
    size_t thin_count;
};

static int judge_totals(void *context, size_t index, const struct rollup_content *content)
{
    struct verdicts *verdicts = context;
    struct scan *scan = verdicts->scan;
    const struct stack_query *query = scan->query;
    struct rollup *rollup = rollup_list_at(&scan->plan.rollups, index);
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = read_profile(scan, index, content, &profile);
    if (result != 0)
        return result;
    const bool has_lost_label = lacks_label(scan, &profile, true);
    verdicts->must[index] = has_lost_label && !rollup->is_sealed;
    if (has_lost_label || !scan->cuts)
        return 0;
    const uint64_t selected = stacks_sum(query, &profile.totals);
    /* A level's latest record hides the earlier ones, even if none of its samples is selected. */
    if (selected == 0 && !profile.header.is_level && profile.header.skipped == 0) {
        rollup->records = 0;
    } else if (!rollup->is_sealed) {
        const bool wants_raw = query->selection.resolution != RESOLUTION_AUTO || query->lines;
        verdicts->must[index] = wants_raw || lacks_label(scan, &profile, false);
        verdicts->thin[index] = rollup->level > 0 && selected / THIN_FACTOR < profile.header.bound;
        verdicts->thin_count += verdicts->thin[index];
    }
    return 0;
}

/*
 * For a query that reads labels. The totals of a rollup tell whether it has a selected sample at
 * all, and whether its stacks can answer. Those that can are settled, and the slots of the others
 * are looked into, down to raw records.
 */
static int settle(struct scan *scan, struct rollup_list *settled)
{
    struct plan *plan = &scan->plan;
    int result = 0;
    for (size_t count; result == 0 && (count = rollup_list_count(&plan->rollups)) > 0;) {
        JP_AUTO_FREE bool *flags = calloc(2 * count, sizeof(*flags));
        if (!flags)
            return -ENOMEM;
        struct verdicts verdicts = {scan, flags, flags + count, 0};
        result = read_batch(scan, rollup_list_at(&plan->rollups, 0), count, false, judge_totals,
                            &verdicts);
        for (size_t i = 0; verdicts.thin_count <= MAX_THIN_ROLLUPS && i < count; i++)
            verdicts.must[i] |= verdicts.thin[i];
        if (result == 0)
            result = plan_refine(plan, verdicts.must, settled);
    }
    return result;
}

/* Runs the plan, once any rollups that cannot answer have given way. */
static int settle_and_run(struct scan *scan, content_visitor visit)
{
    const struct stack_query *query = scan->query;
    if (!query || scan->skips_judging ||
        (!stacks_tests_labels(query) && !stacks_group_key(query, 0) && !scan->reading->by))
        return run(scan, &scan->plan.rollups, visit);
    AUTO_ROLLUP_LIST struct rollup_list settled = {0};
    const int result = settle(scan, &settled);
    return result == 0 ? run(scan, &settled, visit) : result;
}

static int plan_and_run(struct scan *scan, int64_t few, content_visitor visit)
{
    struct plan *plan = &scan->plan;
    if (needs_no_plan(plan->source, plan->selection))
        return scan->read_gap(plan->source, plan->selection, scan->visit, scan->context,
                              plan->error);
    int result = plan_start(plan);
    if (result == 0)
        result = plan->selection->resolution == RESOLUTION_AUTO ? choose_slots(scan, few)
                                                                : plan_cover(plan, RAW_LEVEL);
    if (result == 0)
        result = settle_and_run(scan, visit);
    plan_free(plan);
    return result;
}

int read_records(struct source *source, const struct selection *selection, struct reading *reading,
                 record_visitor visit, void *context, struct jp_error *error)
{
    struct selection asked = *selection;
    if (!asked.type || !figures_roll_up(asked.type))
        asked.resolution = RESOLUTION_EXACT;
    struct scan scan = {.plan = make_plan(source, &asked, reading->by, error),
                        .reading = reading,
                        .read_gap = source->records,
                        .visit = visit,
                        .context = context};
    const bool are_long = asked.type && figures_are_metrics(asked.type);
    return plan_and_run(&scan, are_long ? MAX_STEPS : FEW_OUTLINES, visit_figures);
}

int read_outlines(struct source *source, const struct stack_query *query, struct reading *reading,
                  record_visitor visit, void *context, struct jp_error *error)
{
    struct scan scan = {.plan = make_plan(source, &query->selection, reading->by, error),
                        .query = query,
                        .reading = reading,
                        .read_gap = source->outlines,
                        .visit = visit,
                        .context = context};
    return plan_and_run(&scan, reading->in_steps ? FEW_OUTLINES : 0, visit_totals);
}

/* Rollups know every kind and key of their records, so a search for those always reads them. */
static struct selection select_profiles(const struct selection *selection)
{
    struct selection profiles = *selection;
    profiles.type = "Profile";
    profiles.resolution = RESOLUTION_AUTO;
    return profiles;
}

static int read_gap_kinds(struct source *source, const struct selection *selection,
                          record_visitor visit, void *kinds, struct jp_error *error)
{
    return source->kinds(source, selection, kinds, error);
}

int read_kinds(struct source *source, const struct selection *selection, json_t *kinds,
               struct jp_error *error)
{
    if (!source->rollups)
        return source->kinds(source, selection, kinds, error);
    const struct selection profiles = select_profiles(selection);
    struct scan scan = {.plan = make_plan(source, &profiles, NULL, error),
                        .reading = &(struct reading){0},
                        .read_gap = read_gap_kinds,
                        .visit = source_note_kind,
                        .context = kinds};
    int result = plan_start(&scan.plan);
    if (result == 0)
        result = plan_cover(&scan.plan, LONGEST_LEVEL);
    /* Only a kind that this version does not declare needs a look at one of its rollups. */
    AUTO_ROLLUP_LIST struct rollup_list unknown = {0};
    for (size_t i = 0; result == 0 && i < rollup_list_count(&scan.plan.rollups); i++) {
        const struct rollup *rollup = rollup_list_at(&scan.plan.rollups, i);
        if (jp_kind_find(rollup->kind))
            result = source_add_kind(kinds, jp_kind_find(rollup->kind));
        else if (!json_object_get(unknown.names, rollup->kind))
            result = rollup_list_add(&unknown, rollup);
    }
    if (result == 0)
        result = run(&scan, &unknown, visit_totals);
    plan_free(&scan.plan);
    return result;
}

struct key_search {
    const char *wanted;
    json_t *keys;
    struct query_limits *limits;
    struct jp_error *error;
};

/* Returns 1 to end the scan. */
static int search_keys(void *context, const struct jp_record *record)
{
    const struct key_search *search = context;
    int result = source_note_label_keys(search->keys, record);
    for (uint32_t i = 0; record->is_rollup && i < record->block->label_sets.count; i++) {
        struct jp_labels set = jp_block_labels(record->block, i);
        for (struct jp_label label; result == 0 && jp_labels_next(&set, &label);)
            result = json_object_set(search->keys, label.key, json_true()) == 0 ? 0 : -ENOMEM;
    }
    if (result == 0)
        result = query_limits_check_rows(search->limits, json_object_size(search->keys));
    return result == 0 && json_object_get(search->keys, search->wanted) ? 1 : result;
}

int read_label_keys(struct source *source, const struct selection *selection, const char *wanted,
                    json_t *keys, struct jp_error *error)
{
    if (source->label_keys)
        return source->label_keys(source, selection, wanted, keys, error);
    const struct stack_query profiles = {.selection = select_profiles(selection)};
    struct key_search search = {wanted, keys, selection->limits, error};
    const int result = read_outlines(source, &profiles, &(struct reading){.by = wanted},
                                     search_keys, &search, error);
    return JP_MIN(result, 0);
}

static int add_cut_frames(struct scan *scan, const struct rollup *rollup,
                          const struct stored_profile *profile)
{
    const struct stack_query *query = scan->query;
    struct jp_call_tree *tree = scan->merge->tree;
    struct jp_intern *sums = &scan->cuts->frames;
    json_auto_t *fields = json_pack("{ss}", "kind", rollup->kind);
    if (json_object_update(fields, rollup->fields) != 0)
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
        key.frame = jp_call_tree_frame(tree, jp_block_frame_name(&profile->stacks, cuts[i].frame),
                                       jp_block_frame_type(&profile->stacks, cuts[i].frame));
        const uint32_t number = jp_intern(sums, &key, sums->key_size);
        if (sums->failed)
            return -ENOMEM;
        struct cut_sum *sum = jp_intern_entry(sums, number);
        sum->self = jp_add_capped(sum->self, cuts[i].self);
        sum->total = jp_add_capped(sum->total, cuts[i].total);
    }
    return 0;
}

/* Where a sealed rollup lacks a label, its totals still count: as stacks that are cut off whole. */
static int visit_as_pruned(struct scan *scan, const struct rollup *rollup,
                           struct stored_profile *profile)
{
    struct jp_block *block = &profile->totals;
    const uint32_t frame = jp_block_add_frame(block, JP_PRUNED_FRAME, JP_FRAME_MARKER);
    const uint32_t node = jp_block_add_node(block, JP_BLOCK_ROOT, frame, 0);
    for (uint32_t i = 0; i < block->samples.count; i++)
        JP_ITEMS(block->samples.entries, struct jp_sample)[i].node = node;
    scan->cuts->bound = jp_add_capped(scan->cuts->bound, stacks_sum(scan->query, block));
    return jp_block_failed(block) ? -ENOMEM : visit_block(scan, rollup, &profile->header, block);
}

static int visit_stacks(void *context, size_t index, const struct rollup_content *content)
{
    struct scan *scan = context;
    const struct rollup *rollup = &scan->batch[index];
    AUTO_STORED_PROFILE struct stored_profile profile;
    int result = read_profile(scan, index, content, &profile);
    if (result != 0 || !note_lost_labels(scan, &profile))
        return result;
    if (lacks_label(scan, &profile, false))
        return visit_as_pruned(scan, rollup, &profile);
    scan->cuts->bound = jp_add_capped(scan->cuts->bound, profile.header.bound);
    scan->cuts->raw_records += rollup->is_sealed ? 0 : rollup->records;
    result = add_cut_frames(scan, rollup, &profile);
    return result == 0 ? visit_block(scan, rollup, &profile.header, &profile.stacks) : result;
}

static int scan_stacks(struct scan *scan)
{
    const struct stack_query *query = scan->query;
    struct plan *plan = &scan->plan;
    const bool tests_labels = stacks_tests_labels(query);
    const bool is_auto = query->selection.resolution == RESOLUTION_AUTO && !query->lines;
    if (!tests_labels && needs_no_plan(plan->source, &query->selection))
        return scan->read_gap(plan->source, &query->selection, scan->visit, scan->context,
                              plan->error);
    /* Even an exact query can pass over the slots whose totals have nothing that it selects. */
    int result = plan_start(plan);
    if (result == 0)
        result = is_auto || tests_labels ? choose_slots(scan, FEW_PROFILES)
                                         : plan_cover(plan, RAW_LEVEL);
    return result == 0 ? settle_and_run(scan, visit_stacks) : result;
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
static int sum_totals(struct scan *scan)
{
    const struct scan fresh = *scan;
    struct query_limits *limits = scan->query->selection.limits;
    const size_t skipped = limits->skipped;
    scan->skips_judging = true;
    int result = stacks_finish(scan->merge, plan_and_run(scan, 0, visit_totals));
    if (result != 0 || !scan->reading->lost_label[0])
        return result;
    *scan = fresh;
    scan->reading->lost_label[0] = '\0';
    limits->skipped = skipped;
    jp_call_tree_free(scan->merge->tree);
    result = jp_call_tree_init(scan->merge->tree);
    return stacks_finish(scan->merge, result == 0 ? plan_and_run(scan, 0, visit_totals) : result);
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
    struct scan scan = {.plan = make_plan(source, &asked.selection, NULL, error),
                        .reading = reading,
                        .read_gap = query->sum_by ? source->outlines : source->records,
                        .visit = stacks_add_record,
                        .context = &merge,
                        .query = &asked,
                        .merge = &merge};
    for (size_t i = 0; (key = stacks_group_key(query, i)); i++)
        scan.plan.scope = narrow_for(scan.plan.scope, key);
    if (query->sum_by)
        return sum_totals(&scan);
    scan.cuts = cuts;
    cuts->frames.key_size = offsetof(struct cut_sum, self);
    cuts->frames.entry_size = sizeof(struct cut_sum);
    const int result = stacks_finish(&merge, scan_stacks(&scan));
    count_pruned(tree, cuts);
    plan_free(&scan.plan);
    return result;
}
