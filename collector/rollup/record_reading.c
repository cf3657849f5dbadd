#include "rollup/record_reading.h"

#include "rollup/cluster_records.h"
#include "rollup/events.h"
#include "rollup/figures.h"
#include "rollup/slow_calls.h"
#include "rollup/sweep.h"
#include "select/durations.h"
#include "select/query_limits.h"
#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>

/* Up to so many raw records are read in about a tenth of a second, so no rollup is needed. */
#define FEW_OUTLINES 3000

static bool omits_some(const struct rollup *rollup, const json_t *records)
{
    return is_cluster_type(rollup->type) && json_array_size(records) > MAX_CLUSTER_RECORDS;
}

static int visit_figures(void *context, size_t index, const struct rollup_content *content)
{
    struct sweep *sweep = context;
    json_auto_t *records = NULL;
    int result = query_limits_check_time(sweep->plan.selection->limits);
    if (result == 0)
        result = figures_read(content, &records, sweep->plan.error);
    const struct rollup *rollup = &sweep->batch[index];
    if (omits_some(rollup, records))
        (void)snprintf(sweep->reading->lost_label, sizeof(sweep->reading->lost_label), "%s",
                       cluster_type_label(rollup->type));
    for (size_t i = 0; result == 0 && i < json_array_size(records); i++)
        result = sweep_visit_fields(sweep, rollup, json_array_get(records, i), NULL);
    return result;
}

static int judge_omissions(void *context, size_t index, const struct rollup_content *content)
{
    struct verdicts *verdicts = context;
    const struct sweep *sweep = verdicts->sweep;
    const struct rollup *rollup = &sweep->batch[index];
    json_auto_t *records = NULL;
    int result = query_limits_check_time(sweep->plan.selection->limits);
    if (result == 0 && !rollup->is_sealed && rollup->records > MAX_CLUSTER_RECORDS)
        result = figures_read(content, &records, sweep->plan.error);
    verdicts->must[index] = omits_some(rollup, records);
    return result;
}

int read_records(struct source *source, const struct selection *selection, struct reading *reading,
                 record_visitor visit, void *context, struct jp_error *error)
{
    struct selection asked = *selection;
    if (!asked.type || !figures_roll_up(asked.type))
        asked.resolution = RESOLUTION_EXACT;
    struct sweep sweep = {.plan = sweep_make_plan(source, &asked, reading->by, error),
                          .reading = reading,
                          .read_gap = source->records,
                          .visit = visit,
                          .context = context};
    if (asked.type && is_cluster_type(asked.type)) {
        sweep.plan.scope = SCOPE_PROCESS;
        sweep.judge = judge_omissions;
    }
    const bool are_long =
        asked.type &&
        (figures_are_metrics(asked.type) || strcmp(asked.type, DEADLOCK_TYPE) == 0 ||
         strcmp(asked.type, OUT_OF_MEMORY_TYPE) == 0 || strcmp(asked.type, SLOW_CALLS_TYPE) == 0);
    return sweep_run(&sweep, are_long ? SWEEP_MAX_STEPS : FEW_OUTLINES, visit_figures);
}

int read_outlines(struct source *source, const struct stack_query *query, struct reading *reading,
                  record_visitor visit, void *context, struct jp_error *error)
{
    struct sweep sweep = {.plan = sweep_make_plan(source, &query->selection, reading->by, error),
                          .query = query,
                          .reading = reading,
                          .read_gap = source->outlines,
                          .visit = visit,
                          .context = context};
    /* Profiles by duration have many times the label sets. */
    const bool are_long = query->selection.profiles == PROFILES_OF_CALLS;
    const int64_t few = are_long ? SWEEP_MAX_STEPS : FEW_OUTLINES;
    return sweep_run(&sweep, reading->in_steps ? few : 0, sweep_visit_totals);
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
    struct sweep sweep = {.plan = sweep_make_plan(source, &profiles, NULL, error),
                          .reading = &(struct reading){0},
                          .read_gap = read_gap_kinds,
                          .visit = source_note_kind,
                          .context = kinds};
    int result = plan_start(&sweep.plan);
    if (result == 0)
        result = plan_cover(&sweep.plan, LONGEST_LEVEL);
    /* Only a kind that this version does not declare needs a look at one of its rollups. */
    AUTO_ROLLUP_LIST struct rollup_list unknown = {0};
    for (size_t i = 0; result == 0 && i < rollup_list_count(&sweep.plan.rollups); i++) {
        const struct rollup *rollup = rollup_list_at(&sweep.plan.rollups, i);
        const struct jp_kind *declared = jp_kind_find(kind_without_prefix(rollup->kind));
        if (declared)
            result = source_add_kind(kinds, declared);
        else if (!json_object_get(unknown.names, rollup->kind))
            result = rollup_list_add(&unknown, rollup);
    }
    if (result == 0)
        result = sweep_visit_all(&sweep, &unknown, sweep_visit_totals);
    plan_free(&sweep.plan);
    return result;
}

struct key_search {
    const char *wanted;
    json_t *keys;
    struct query_limits *limits;
    struct jp_error *error;
};

/* Returns 1 to end the sweep. */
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
