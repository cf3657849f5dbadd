#include "query/growth.h"

#include "query/calls.h"
#include "query/names.h"
#include "rollup/level_reading.h"
#include "support/message.h"

#include <errno.h>

#define SITES_TO_READ 10
#define SITES_TO_PROCESS 50
#define FRAMES_TO_READ 10
#define MAX_SITES 10000

/* Fails if the kind is known, by now, to be no level. */
static int check_level(const struct query *query, struct jp_error *error)
{
    const struct jp_kind *declared = jp_kind_find(query->kind);
    const json_t *told = json_object_get(query->met_kinds, query->kind);
    if (declared ? declared->is_level : !told || json_is_true(json_object_get(told, "level")))
        return 0;
    JP_AUTO_BUFFER struct jp_buffer levels = {0};
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++) {
        if (kind->is_level)
            list_append(&levels, kind->name);
    }
    return levels.failed ? -ENOMEM
                         : jp_fail(error, -EINVAL,
                                   NAMES_WRONG_KIND
                                   "%.80s\": it adds up over time, so it has no growth; compare "
                                   "two ranges with diff, or use a level: %s",
                                   query->kind, levels.data);
}

int growth_prepare(struct query *query, struct jp_error *error)
{
    const bool is_read = query->view == GROWTH_TO_READ;
    query->kind = query->kind ? query->kind : jp_kinds[JP_KIND_LIVE].name;
    if (query->limit == 0)
        query->limit = is_read ? SITES_TO_READ : SITES_TO_PROCESS;
    if (query->stacks.depth == 0 && is_read)
        query->stacks.depth = FRAMES_TO_READ;
    query->stacks.selection.resolution = RESOLUTION_AUTO;
    int result = check_level(query, error);
    if (result == 0)
        result = query_prepare_kind(query, error);
    return result == 0 ? calls_prepare(query, error) : result;
}

struct ranking {
    const struct query *query;
    struct growth *growth;
    struct gains gains;
    int64_t *began_millis;
    struct site *sites; /* For each node, as is the next. */
    uint32_t *groups;
    struct jp_intern keys;       /* Of struct site, one for each group. */
    struct group_gain *measured; /* For each group. */
};

static bool is_stack(const struct ranking *ranking, uint32_t node)
{
    return jp_call_tree_node(&ranking->growth->tree, node)->self > 0;
}

static const struct site *key_of(const struct ranking *ranking, uint32_t group)
{
    return jp_intern_entry(&ranking->keys, group);
}

static int note_beginning(void *context, const struct process_row *row)
{
    struct ranking *ranking = context;
    const char *uuid = process_text(row, PROCESS_UUID);
    uint32_t process;
    if (row->first_millis >= JP_MAX(ranking->query->stacks.selection.from_millis, 0) &&
        jp_intern_find(&ranking->growth->levels.uuids, uuid, strlen(uuid), &process))
        ranking->began_millis[process] = row->first_millis;
    return 0;
}

/* Finds which processes began in the range, and the time that their profiles cover. */
static int survey_processes(struct ranking *ranking, struct source *source, struct jp_error *error)
{
    struct growth *growth = ranking->growth;
    const size_t count = levels_count(&growth->levels);
    ranking->began_millis = calloc(count + 1, sizeof(*ranking->began_millis));
    if (!ranking->began_millis)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        ranking->began_millis[i] = GAIN_BEGAN_EARLIER;
    const int result = source->processes(source, &ranking->query->stacks.selection, note_beginning,
                                         ranking, error);
    ranking->gains.began_millis = ranking->began_millis;
    for (size_t i = 0; i < count; i++) {
        const struct level_series *series = levels_series(&growth->levels, i);
        if (!gains_can_measure(&ranking->gains, i))
            continue;
        const int64_t first = series->count > 1
                                  ? series->points[0].millis
                                  : JP_MIN(ranking->began_millis[i], series->points[0].millis);
        if (growth->processes++ == 0 || first < growth->first_millis)
            growth->first_millis = first;
        growth->last_millis = JP_MAX(growth->last_millis, series->points[series->count - 1].millis);
        growth->profiles += series->count;
    }
    ranking->gains.first_millis = growth->first_millis;
    ranking->gains.last_millis = growth->last_millis;
    return result;
}

/* Makes a group of each distinct site, and measures those. */
static int measure_sites(struct ranking *ranking)
{
    jp_intern_free(&ranking->keys);
    ranking->keys =
        (struct jp_intern){.key_size = sizeof(struct site), .entry_size = sizeof(struct site)};
    for (uint32_t node = 0; node < ranking->growth->tree.nodes.count; node++) {
        ranking->groups[node] =
            is_stack(ranking, node)
                ? jp_intern(&ranking->keys, &ranking->sites[node], sizeof(struct site))
                : NO_GROUP;
    }
    if (query_limits_check_rows(ranking->query->stacks.selection.limits, ranking->keys.count) != 0)
        return -E2BIG;
    free(ranking->measured);
    ranking->measured = calloc(ranking->keys.count + 1, sizeof(*ranking->measured));
    return ranking->measured && !ranking->keys.failed
               ? gains_measure(&ranking->gains, ranking->groups, ranking->keys.count,
                               ranking->measured, NULL)
               : -ENOMEM;
}

/*
 * One leak may have many callers, so a site stays whole. But a helper may serve a leak and a larger
 * cache. So where callers that hardly gain hold more than the growing ones have gained, each
 * growing one stands by itself.
 */
static int merge_callers(struct ranking *ranking)
{
    const struct jp_call_tree *tree = &ranking->growth->tree;
    JP_AUTO_FREE double *surplus = calloc(tree->names.count + 1, sizeof(*surplus));
    if (!surplus)
        return -ENOMEM;
    for (uint32_t group = 0; group < ranking->keys.count; group++) {
        const struct group_gain *each = &ranking->measured[group];
        surplus[key_of(ranking, group)->frame] +=
            each->verdict == VERDICT_GROWING ? -group_sustained(each)
                                             : each->sum.end + each->sum.fall - 2 * each->sum.late;
    }
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        struct site *site = &ranking->sites[node];
        if (is_stack(ranking, node) &&
            (surplus[site->frame] <= 0 ||
             ranking->measured[ranking->groups[node]].verdict != VERDICT_GROWING))
            site->caller = NO_FRAME;
    }
    return 0;
}

static const char *name_of(const struct ranking *ranking, uint32_t frame)
{
    return frame == NO_FRAME ? "" : jp_call_tree_name(&ranking->growth->tree, frame);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    const uint32_t first = *(const uint32_t *)left;
    const uint32_t second = *(const uint32_t *)right;
    const struct group_gain *a = &ranking->measured[first];
    const struct group_gain *b = &ranking->measured[second];
    int order = JP_COMPARE(group_sustained(b), group_sustained(a));
    if (order == 0)
        order = (a->verdict == VERDICT_UNCLEAR) - (b->verdict == VERDICT_UNCLEAR);
    if (order == 0)
        order = JP_COMPARE(gain_amount(&b->sum), gain_amount(&a->sum));
    const struct site *one = key_of(ranking, first);
    const struct site *other = key_of(ranking, second);
    if (order == 0)
        order = strcmp(name_of(ranking, one->frame), name_of(ranking, other->frame));
    return order ? order : strcmp(name_of(ranking, one->caller), name_of(ranking, other->caller));
}

/* Lists the sites that gained. Their ranks then are the groups. */
static int rank_sites(struct ranking *ranking)
{
    struct growth *growth = ranking->growth;
    JP_AUTO_FREE uint32_t *order = calloc(ranking->keys.count + 1, sizeof(*order));
    JP_AUTO_FREE uint32_t *ranks = calloc(ranking->keys.count + 1, sizeof(*ranks));
    JP_AUTO_FREE bool *is_split = calloc(growth->tree.names.count + 1, sizeof(*is_split));
    if (!order || !ranks || !is_split)
        return -ENOMEM;
    uint32_t count = 0;
    for (uint32_t group = 0; group < ranking->keys.count; group++) {
        const struct group_gain *each = &ranking->measured[group];
        ranks[group] = NO_GROUP;
        is_split[key_of(ranking, group)->frame] |= key_of(ranking, group)->caller != NO_FRAME;
        if (gain_amount(&each->sum) > 0 || each->verdict == VERDICT_GROWING)
            order[count++] = group;
    }
    qsort_r(order, count, sizeof(*order), compare_groups, ranking);
    const uint32_t listed = JP_MIN(count, JP_MIN(ranking->query->limit, MAX_SITES));
    growth->sites = calloc(listed + 1, sizeof(*growth->sites));
    if (!growth->sites)
        return -ENOMEM;
    growth->site_count = listed;
    growth->sites_omitted = count - listed;
    for (uint32_t rank = 0; rank < listed; rank++) {
        const struct site *site = key_of(ranking, order[rank]);
        growth->sites[rank].site = *site;
        growth->sites[rank].is_rest = is_split[site->frame] && site->caller == NO_FRAME;
        ranks[order[rank]] = rank;
    }
    for (uint32_t node = 0; node < growth->tree.nodes.count; node++) {
        if (is_stack(ranking, node))
            ranking->groups[node] = ranks[ranking->groups[node]];
    }
    return 0;
}

static int add_trends(const struct ranking *ranking)
{
    struct growth *growth = ranking->growth;
    JP_AUTO_FREE struct group_gain *gains = calloc(growth->site_count + 1, sizeof(*gains));
    JP_AUTO_FREE struct trend *trends = calloc(growth->site_count + 1, sizeof(*trends));
    if (!gains || !trends)
        return -ENOMEM;
    const int result =
        gains_measure(&ranking->gains, ranking->groups, growth->site_count, gains, trends);
    for (uint32_t rank = 0; rank < growth->site_count; rank++) {
        growth->sites[rank].gain = gains[rank];
        growth->sites[rank].trend = trends[rank];
    }
    return result;
}

/* An order that does not depend on which stack was read first. */
static int compare_stacks(const struct jp_call_tree *tree, const struct growth_stack *a,
                          const struct growth_stack *b)
{
    int order = JP_COMPARE(gain_amount(&b->gain), gain_amount(&a->gain));
    for (uint32_t one = a->leaf, other = b->leaf; order == 0 && one != other;) {
        if (one == JP_CALL_ROOT || other == JP_CALL_ROOT)
            return one == JP_CALL_ROOT ? -1 : 1;
        order = strcmp(jp_call_tree_name(tree, jp_call_tree_node(tree, one)->frame),
                       jp_call_tree_name(tree, jp_call_tree_node(tree, other)->frame));
        one = jp_call_tree_node(tree, one)->parent;
        other = jp_call_tree_node(tree, other)->parent;
    }
    return order;
}

static void list_stack(const struct jp_call_tree *tree, struct growth_site *site,
                       struct growth_stack stack)
{
    if (gain_amount(&stack.gain) <= 0)
        return;
    site->stack_count++;
    uint32_t at = site->stacks_listed;
    site->stacks_listed = JP_MIN(at + 1, GROWTH_STACKS);
    for (; at > 0 && compare_stacks(tree, &stack, &site->stacks[at - 1]) < 0; at--) {
        if (at < GROWTH_STACKS)
            site->stacks[at] = site->stacks[at - 1];
    }
    if (at < GROWTH_STACKS)
        site->stacks[at] = stack;
}

static int add_stacks(const struct ranking *ranking)
{
    struct growth *growth = ranking->growth;
    const uint32_t nodes = growth->tree.nodes.count;
    JP_AUTO_FREE uint32_t *numbers = calloc(nodes, sizeof(*numbers));
    if (!numbers)
        return -ENOMEM;
    uint32_t count = 0;
    for (uint32_t node = 0; node < nodes; node++)
        numbers[node] = ranking->groups[node] == NO_GROUP ? NO_GROUP : count++;
    if (query_limits_check_rows(ranking->query->stacks.selection.limits, count) != 0)
        return -E2BIG;
    JP_AUTO_FREE struct group_gain *gains = calloc(count + 1, sizeof(*gains));
    const int result =
        gains ? gains_measure(&ranking->gains, numbers, count, gains, NULL) : -ENOMEM;
    for (uint32_t node = 0; node < nodes && result == 0; node++) {
        if (numbers[node] != NO_GROUP)
            list_stack(&growth->tree, &growth->sites[ranking->groups[node]],
                       (struct growth_stack){node, gains[numbers[node]].sum});
    }
    return result;
}

static int rank(struct ranking *ranking)
{
    struct growth *growth = ranking->growth;
    ranking->sites = calloc(growth->tree.nodes.count, sizeof(*ranking->sites));
    ranking->groups = calloc(growth->tree.nodes.count, sizeof(*ranking->groups));
    if (!ranking->sites || !ranking->groups)
        return -ENOMEM;
    int result = gains_measure(&ranking->gains, ranking->groups, 1, &growth->total, &growth->trend);
    if (result == 0)
        result = sites_find(&growth->tree, &ranking->query->own,
                            ranking->query->stacks.selection.limits, ranking->sites);
    if (result == 0)
        result = measure_sites(ranking);
    if (result == 0)
        result = merge_callers(ranking);
    if (result == 0)
        result = measure_sites(ranking);
    if (result == 0)
        result = rank_sites(ranking);
    if (result == 0)
        result = add_trends(ranking);
    return result == 0 ? add_stacks(ranking) : result;
}

/* A selection without a sample is explained as for any profile. */
static void explain(struct query *query, const struct growth *growth)
{
    const size_t unmeasured = levels_count(&growth->levels) - growth->processes;
    query->found = growth->site_count > 0;
    if (query->reading.is_coarse)
        jp_fail(&query->cut, 0,
                "the selection is so large that short-lived processes were read from only rollups "
                "of long slots; use a filter or a shorter range");
    if (query->found || growth->tree.nodes.count <= 1)
        return;
    if (growth->total.processes == 0 && unmeasured > 0)
        jp_fail(&query->notice, 0,
                "a gain needs two %.80s profiles of one process, and the range has only one; "
                "use a longer range",
                growth->kind);
    else
        jp_fail(&query->notice, 0, "no site has gained in the %zu %.80s profiles that were read",
                growth->profiles, growth->kind);
}

static int visit_level(void *levels, const struct jp_record *record)
{
    return record->block->kind.is_level ? levels_add_record(levels, record) : 0;
}

static double usual_grain(const struct growth *growth)
{
    const struct jp_kind *declared = jp_kind_find(growth->kind);
    if (declared)
        return declared->typical_weight;
    const struct jp_kind *live = &jp_kinds[JP_KIND_LIVE];
    return strcmp(growth->unit, live->unit) == 0 ? live->typical_weight : 1;
}

int growth_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct growth *growth = result;
    growth->kind = query->kind;
    growth->depth = query->stacks.depth;
    query->stacks.depth = 0; /* A site may be any number of frames out. */
    growth->levels.merge =
        (struct stack_merge){.query = &query->stacks, .tree = &growth->tree, .error = error};
    int status = check_level(query, error);
    if (status == 0)
        status = jp_call_tree_init(&growth->tree);
    if (status == 0)
        status = read_levels(source, &query->stacks.selection, &query->reading, visit_level,
                             &growth->levels, error);
    if (status == 0)
        status = levels_finish(&growth->levels);
    if (status == 0)
        status = names_find_unit(query, source, &growth->unit, error);
    if (status == 0)
        status = check_level(query, error);
    if (status != 0)
        return status;
    struct ranking ranking = {
        query, growth, .gains = {.levels = &growth->levels, .usual_grain = usual_grain(growth)}};
    status = survey_processes(&ranking, source, error);
    if (status == 0)
        status = rank(&ranking);
    if (status == 0)
        explain(query, growth);
    free(ranking.began_millis);
    free(ranking.sites);
    free(ranking.groups);
    jp_intern_free(&ranking.keys);
    free(ranking.measured);
    return status;
}

void growth_free(void *result)
{
    struct growth *growth = result;
    levels_free(&growth->levels);
    jp_call_tree_free(&growth->tree);
    free(growth->sites);
}
