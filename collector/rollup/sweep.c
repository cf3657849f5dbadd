#include "rollup/sweep.h"

#include "rollup/figures.h"
#include "select/durations.h"
#include "select/query_limits.h"
#include "select/selection.h"

#include <errno.h>

/* A filter that leaves a rollup under this many times its bound is too thin for it. */
#define THIN_FACTOR 20
/* If no more rollups are too thin, the samples are likely to be in a few of their shorter slots. */
#define MAX_THIN_ROLLUPS 16
/* Up to so many records are read rather than round a bound on durations. */
#define MAX_RECORDS_FOR_DURATIONS 1500

enum rollup_scope sweep_narrow_scope(enum rollup_scope scope, const char *key)
{
    if (!key || filter_key_labels_samples(key))
        return scope;
    if (strcmp(key, "service") == 0)
        return JP_MIN(scope, SCOPE_SERVICE);
    return strcmp(key, "appId") == 0 ? JP_MIN(scope, SCOPE_APPLICATION) : SCOPE_PROCESS;
}

struct plan sweep_make_plan(struct source *source, const struct selection *selection,
                            const char *by, struct jp_error *error)
{
    enum rollup_scope scope =
        sweep_narrow_scope(selection->with_agent ? SCOPE_PROCESS : SCOPE_FLEET, by);
    for (size_t i = 0; i < selection->filter_count; i++)
        scope = sweep_narrow_scope(scope, selection->filters[i].key);
    return (struct plan){.source = source, .selection = selection, .scope = scope, .error = error};
}

bool sweep_needs_no_plan(const struct source *source, const struct selection *selection)
{
    return !source->rollups || (!source->freeze && selection->resolution != RESOLUTION_AUTO);
}

int sweep_choose_slots(struct sweep *sweep, int64_t few)
{
    struct plan *plan = &sweep->plan;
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
    sweep->rounds_durations =
        plan->selection->resolution == RESOLUTION_AUTO && records > MAX_RECORDS_FOR_DURATIONS;
    if (!sweep->reading->in_steps)
        return 0;
    int level = 0;
    while (level < LONGEST_LEVEL && (last - first) / slot_span(level) >= SWEEP_MAX_STEPS)
        level++;
    sweep->reading->step_millis = slot_span(level);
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
                       json_object_update_missing_new(own, json_pack("{ss}", "processUuid", "")) |
                       json_object_update(own, rollup->fields);
    return failed ? -ENOMEM : 0;
}

int sweep_visit_fields(struct sweep *sweep, const struct rollup *rollup, json_t *fields,
                       struct jp_block *block)
{
    JP_AUTO_RECORD struct jp_record record = {0};
    int result = complete(rollup, fields);
    if (result == 0)
        result = jp_record_from_rollup(fields, block, &record);
    return result == 0 ? sweep->visit(sweep->context, &record) : result;
}

int sweep_visit_block(struct sweep *sweep, const struct rollup *rollup,
                      const struct profile_header *header, struct jp_block *block)
{
    const json_int_t start = header->is_level ? rollup->last_millis : rollup->first_millis;
    json_auto_t *fields =
        json_pack("{ss ss sI sI sI sI}", "kind", rollup->kind, "unit", header->unit, "seq",
                  (json_int_t)header->seq, "startMillis", start, "epochMillis", start,
                  QUERY_SKIPPED_FIELD, (json_int_t)header->skipped);
    return fields ? sweep_visit_fields(sweep, rollup, fields, block) : -ENOMEM;
}

int sweep_read_profile(struct sweep *sweep, size_t index, const struct rollup_content *content,
                       struct stored_profile *out)
{
    const int result = stored_profile_read(&sweep->batch[index], content, out, sweep->plan.error);
    return result == 0 ? query_limits_check_time(sweep->plan.selection->limits) : result;
}

static bool reads_label(const struct sweep *sweep, const char *key)
{
    const char *by = sweep->reading->by;
    return stacks_reads_label(sweep->query, key) || (by && strcmp(key, by) == 0);
}

bool sweep_lacks_label(const struct sweep *sweep, const struct stored_profile *profile,
                       bool of_totals)
{
    for (uint32_t i = 0; sweep->query && i < profile->header.dropped_keys.count; i++) {
        const char *key = jp_intern_entry(&profile->header.dropped_keys, i);
        if (reads_label(sweep, key) && (!of_totals || !totals_have_key(&profile->totals, key)))
            return true;
    }
    return false;
}

/*
 * Whether a bound lies inside one of the rollup's steps of duration that has samples. Their label
 * is the step's start, so they are selected as if the bound were its end.
 */
static bool rounds_a_bound(const struct sweep *sweep, const struct stored_profile *profile)
{
    const struct selection *selection = sweep->plan.selection;
    bool is_coarse = false;
    for (uint32_t i = 0; i < profile->header.dropped_keys.count; i++)
        is_coarse |= strcmp(jp_intern_entry(&profile->header.dropped_keys, i), FINE_DURATIONS) == 0;
    for (size_t i = 0; is_coarse && i < selection->filter_count; i++) {
        const int64_t bound = selection->filters[i].nanos;
        const int64_t step = duration_coarse_floor(bound);
        for (uint32_t set = 0; step != bound && set < profile->totals.label_sets.count; set++) {
            const struct jp_labels labels = jp_block_labels(&profile->totals, set);
            if (duration_parse(filter_value(JP_LABEL_DURATION, NULL, &labels)) == step)
                return true;
        }
    }
    return false;
}

/* A list of the plain profiles' labels takes only `call` from these, where that is at hand. */
static bool is_only_for_calls(const struct sweep *sweep, const struct stored_profile *profile)
{
    return sweep->reading->lists_labels && sweep->plan.selection->profiles == PROFILES_ALL &&
           kind_is_of_calls(profile->totals.kind.name);
}

bool sweep_note_lost_labels(struct sweep *sweep, const struct stored_profile *profile)
{
    struct reading *reading = sweep->reading;
    if (is_only_for_calls(sweep, profile))
        return !sweep_lacks_label(sweep, profile, true);
    reading->rounded_rollups += rounds_a_bound(sweep, profile);
    bool can_judge = true;
    for (uint32_t i = 0; sweep->query && i < profile->header.dropped_keys.count; i++) {
        const char *key = jp_intern_entry(&profile->header.dropped_keys, i);
        const bool is_listed = !filter_key_is_internal(key) && strcmp(key, FINE_DURATIONS) != 0;
        const bool is_read = (reading->lists_labels && is_listed) || reads_label(sweep, key);
        if (!is_read || totals_have_key(&profile->totals, key))
            continue;
        (void)snprintf(reading->lost_label, sizeof(reading->lost_label), "%s", key);
        const struct stack_query filters = {.selection = sweep->query->selection,
                                            .states = sweep->query->states};
        can_judge = can_judge && !stacks_reads_label(&filters, key);
    }
    return can_judge;
}

int sweep_visit_totals(void *context, size_t index, const struct rollup_content *content)
{
    struct sweep *sweep = context;
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = sweep_read_profile(sweep, index, content, &profile);
    if (result != 0 || !sweep_note_lost_labels(sweep, &profile))
        return result;
    return sweep_visit_block(sweep, &sweep->batch[index], &profile.header, &profile.totals);
}

static int read_batch(struct sweep *sweep, const struct rollup *rollups, size_t count,
                      bool with_stacks, content_visitor visit, void *context)
{
    struct source *source = sweep->plan.source;
    sweep->batch = rollups;
    return count == 0 ? 0
                      : source->rollups->read(source, rollups, count, with_stacks, visit, context,
                                              sweep->plan.error);
}

static int compare_rollups(const void *left, const void *right)
{
    const struct rollup *a = left;
    const struct rollup *b = right;
    return a->first_millis != b->first_millis ? JP_COMPARE(a->first_millis, b->first_millis)
                                              : JP_COMPARE(a->digest, b->digest);
}

int sweep_visit_all(struct sweep *sweep, struct rollup_list *rollups, content_visitor visit)
{
    const struct plan *plan = &sweep->plan;
    struct reading *reading = sweep->reading;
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
            result = read_batch(sweep, rollup_list_at(rollups, done), end - done,
                                sweep->cuts != NULL, visit, sweep);
        done = end;
        if (result == 0 && gap) {
            struct selection part = *plan->selection;
            part.from_millis = gap->from_millis;
            part.to_millis = gap->to_millis;
            result =
                sweep->read_gap(plan->source, &part, sweep->visit, sweep->context, plan->error);
        }
    }
    return result;
}

static int judge_totals(void *context, size_t index, const struct rollup_content *content)
{
    struct verdicts *verdicts = context;
    struct sweep *sweep = verdicts->sweep;
    const struct stack_query *query = sweep->query;
    struct rollup *rollup = rollup_list_at(&sweep->plan.rollups, index);
    AUTO_STORED_PROFILE struct stored_profile profile;
    const int result = sweep_read_profile(sweep, index, content, &profile);
    if (result != 0 || is_only_for_calls(sweep, &profile))
        return result;
    const bool is_rounded = rounds_a_bound(sweep, &profile);
    const bool has_lost_label =
        sweep_lacks_label(sweep, &profile, true) || (is_rounded && !sweep->rounds_durations);
    verdicts->must[index] = has_lost_label && !rollup->is_sealed;
    if (has_lost_label || !sweep->cuts)
        return 0;
    const uint64_t selected = stacks_sum(query, &profile.totals);
    /* A level's latest record hides the earlier ones, even if none of its samples is selected. */
    if (selected == 0 && !is_rounded && !profile.header.is_level && profile.header.skipped == 0) {
        rollup->records = 0;
    } else if (!rollup->is_sealed) {
        const bool wants_raw = query->selection.resolution != RESOLUTION_AUTO || query->lines;
        verdicts->must[index] = wants_raw || sweep_lacks_label(sweep, &profile, false);
        verdicts->thin[index] = rollup->level > 0 && selected / THIN_FACTOR < profile.header.bound;
        verdicts->thin_count += verdicts->thin[index];
    }
    return 0;
}

/*
 * For a reading with a judge, or one that reads labels. The totals of a rollup tell whether it has
 * a selected sample at all, and whether its stacks can answer. Those that can are settled, and the
 * slots of the others are looked into, down to raw records.
 */
static int settle(struct sweep *sweep, struct rollup_list *settled)
{
    struct plan *plan = &sweep->plan;
    int result = 0;
    for (size_t count; result == 0 && (count = rollup_list_count(&plan->rollups)) > 0;) {
        JP_AUTO_FREE bool *flags = calloc(2 * count, sizeof(*flags));
        if (!flags)
            return -ENOMEM;
        struct verdicts verdicts = {sweep, flags, flags + count, 0};
        result = read_batch(sweep, rollup_list_at(&plan->rollups, 0), count, false,
                            sweep->judge ? sweep->judge : judge_totals, &verdicts);
        for (size_t i = 0; verdicts.thin_count <= MAX_THIN_ROLLUPS && i < count; i++)
            verdicts.must[i] |= verdicts.thin[i];
        if (result == 0)
            result = plan_refine(plan, verdicts.must, settled);
    }
    return result;
}

int sweep_settle_and_visit(struct sweep *sweep, content_visitor visit)
{
    const struct stack_query *query = sweep->query;
    const bool reads_labels =
        query && (stacks_tests_labels(query) || stacks_group_key(query, 0) || sweep->reading->by);
    if (!sweep->judge && (!reads_labels || sweep->skips_judging))
        return sweep_visit_all(sweep, &sweep->plan.rollups, visit);
    AUTO_ROLLUP_LIST struct rollup_list settled = {0};
    const int result = settle(sweep, &settled);
    return result == 0 ? sweep_visit_all(sweep, &settled, visit) : result;
}

int sweep_run(struct sweep *sweep, int64_t few, content_visitor visit)
{
    struct plan *plan = &sweep->plan;
    if (sweep_needs_no_plan(plan->source, plan->selection))
        return sweep->read_gap(plan->source, plan->selection, sweep->visit, sweep->context,
                               plan->error);
    int result = plan_start(plan);
    if (result == 0)
        result = plan->selection->resolution == RESOLUTION_AUTO ? sweep_choose_slots(sweep, few)
                                                                : plan_cover(plan, RAW_LEVEL);
    if (result == 0)
        result = sweep_settle_and_visit(sweep, visit);
    plan_free(plan);
    return result;
}
