#include "query/application/gathering.h"

#include "query/application/held_records.h"
#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>

/* A window that starts in the range may have samples of a stage that was submitted after it. */
#define LATE_NAME_MILLIS 60000

/* One for each label after the kind. */
static const char *const sum_keys[] = {"appId", "service", "job",     "operator", "thread", "wait",
                                       "query", "stage",   "subtask", "executor", NULL};
static const char *const leaf_keys[] = {"appId", "service", "stage", NULL};

const char *application_key(struct jp_buffer *key, const char *app_id, const char *service)
{
    key->size = 0;
    jp_buffer_printf(key, *app_id ? "appId=%s" : "service=%s", *app_id ? app_id : service);
    return key->failed ? "" : key->data;
}

const char *application_key_of(struct jp_buffer *key, const json_t *fields)
{
    return application_key(key, filter_value("appId", fields, NULL),
                           filter_value("service", fields, NULL));
}

/* Only profiles have a `run`. */
struct selection select_records(const struct selection *selection, const char *type,
                                struct filter filters[APPLICATION_MAX_FILTERS])
{
    struct selection records = {.type = type,
                                .from_millis = selection->from_millis,
                                .to_millis = selection->to_millis,
                                .filters = filters,
                                .resolution = selection->resolution,
                                .limits = selection->limits};
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (!selection->filters[i].per_sample && strcmp(selection->filters[i].key, "run") != 0)
            filters[records.filter_count++] = selection->filters[i];
    }
    return records;
}

static int add_to_stages(struct gathering *gathering, const struct jp_record *record,
                         bool is_selected)
{
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    const char *key = application_key_of(&buffer, record->json);
    if (buffer.failed)
        return -ENOMEM;
    const char *service = filter_value("service", record->json, NULL);
    const char *app_id = filter_value("appId", record->json, NULL);
    const int result = stages_add(&gathering->stages, key, record, is_selected);
    if (result != 0 || !is_selected)
        return result;
    const char *named = jp_field_text(json_object_get(gathering->identities, key), "service");
    if (named && strcmp(named, service) <= 0)
        return 0;
    json_t *identity = json_pack("{ss ss}", "appId", app_id, "service", service);
    return json_object_set_new(gathering->identities, key, identity) == 0 ? 0 : -ENOMEM;
}

static int add_selected(void *gathering, const struct jp_record *record)
{
    return add_to_stages(gathering, record, true);
}

static int add_name(void *gathering, const struct jp_record *record)
{
    return add_to_stages(gathering, record, false);
}

static int start(struct gathering *gathering, const struct selection *selection)
{
    gathering_free(gathering);
    *gathering = (struct gathering){.identities = json_object()};
    stages_init(&gathering->stages, selection);
    return gathering->identities ? jp_call_tree_init(&gathering->sums) : -ENOMEM;
}

static int64_t end_of_names(const struct stages *stages)
{
    return JP_MIN(stages->to_millis, INT64_MAX - LATE_NAME_MILLIS) + LATE_NAME_MILLIS;
}

int gather(struct gathering *gathering, struct source *source, const struct selection *selection,
           struct reading *reading, struct jp_error *error)
{
    const struct stack_query sums = {.selection = *selection, .by_kind = true, .sum_by = sum_keys};
    int result = start(gathering, selection);
    if (result == 0)
        result = read_stacks(source, &sums, reading, &gathering->sums, NULL, error);
    if (result == 0 && jp_call_tree_failed(&gathering->sums))
        return -ENOMEM;
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct selection records = select_records(selection, SPARK_TASKS_TYPE, filters);
    if (result == 0)
        result = read_records(source, &records, reading, add_selected, gathering, error);
    records.type = SPARK_STAGE_TYPE;
    return result == 0 ? read_records(source, &records, reading, add_selected, gathering, error)
                       : result;
}

static bool lacks_names(const struct gathering *gathering, const char *application)
{
    const struct stages *stages = &gathering->stages;
    for (uint32_t i = 0; i < stages->table.count; i++) {
        const struct stage *stage = stages_at(stages, i);
        if (!stage->is_named && strcmp(stages_text(stages, stage->application), application) == 0)
            return true;
    }
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    struct sample_sum sum;
    for (uint32_t at = 0; gathering_next_sum(gathering, &at, &sum);) {
        application_key(&key, sum.labels[LABEL_APP_ID], sum.labels[LABEL_SERVICE]);
        if (*sum.labels[LABEL_STAGE] && !key.failed && strcmp(key.data, application) == 0 &&
            !stages_find(stages, application, sum.labels[LABEL_STAGE]))
            return true;
    }
    return false;
}

int gather_names(struct gathering *gathering, struct source *source, const struct selection *whole,
                 const char *application, struct jp_error *error)
{
    if (!lacks_names(gathering, application))
        return 0;
    struct selection names = *whole;
    names.type = SPARK_STAGE_TYPE;
    names.to_millis = end_of_names(&gathering->stages);
    return read_records(source, &names, &(struct reading){0}, add_name, gathering, error);
}

/* One request's part in the scan of files. */
struct scan_side {
    struct gathering *gathering;
    struct stack_query sums;
    struct stack_query leaves;
    struct stack_merge sum_merge;
    struct stack_merge leaf_merge; /* It has no tree unless leaves are wanted. */
    struct selection records;
    struct filter filters[APPLICATION_MAX_FILTERS];
};

struct scan {
    struct scan_side sides[2];
    size_t count;
    struct scan_listener listener;
};

static int add_profile(void *context, const struct jp_record *record)
{
    struct scan_side *side = context;
    const size_t skipped = side->records.limits->skipped;
    const int result = stacks_add_record(&side->sum_merge, record);
    const bool has_leaves = side->leaf_merge.tree && skipped == side->records.limits->skipped &&
                            selection_has_kind(&side->leaves.selection, record->kind);
    return result == 0 && has_leaves ? stacks_add_record(&side->leaf_merge, record) : result;
}

static int scan_for_side(struct scan_side *side, const struct jp_record *record)
{
    if (record->kind)
        return visit_if_selected(&side->sums.selection, record, add_profile, side);
    const bool is_name = strcmp(record->type, SPARK_STAGE_TYPE) == 0;
    if (!is_name && strcmp(record->type, SPARK_TASKS_TYPE) != 0)
        return 0;
    const int result = visit_if_selected(&side->records, record, add_selected, side->gathering);
    return result == 0 && is_name && record->start_millis < end_of_names(&side->gathering->stages)
               ? add_name(side->gathering, record)
               : result;
}

static int scan_record(void *context, const struct jp_record *record)
{
    struct scan *scan = context;
    int result = scan->listener.visit(scan->listener.context, record);
    for (size_t i = 0; i < scan->count && result == 0; i++)
        result = scan_for_side(&scan->sides[i], record);
    return result;
}

static int start_side(struct scan_side *side, const struct gathering_request *request,
                      const char *leaf_kind, struct jp_error *error)
{
    struct gathering *gathering = side->gathering = request->out;
    side->records = select_records(request->selection, NULL, side->filters);
    side->sums =
        (struct stack_query){.selection = *request->selection, .by_kind = true, .sum_by = sum_keys};
    side->sum_merge =
        (struct stack_merge){.query = &side->sums, .tree = &gathering->sums, .error = error};
    const int result = start(gathering, request->selection);
    if (result != 0 || !leaf_kind)
        return result;
    side->leaves =
        (struct stack_query){.selection = *request->selection, .sum_by = leaf_keys, .depth = 1};
    side->leaves.selection.kind = leaf_kind;
    side->leaf_merge =
        (struct stack_merge){.query = &side->leaves, .tree = &gathering->leaves, .error = error};
    return jp_call_tree_init(&gathering->leaves);
}

/* The driver names the stages, so the scan takes all of an application, whatever is selected. */
int gather_once(struct source *source, const struct gathering_request *requests, size_t count,
                const char *leaf_kind, struct scan_listener listener, struct jp_error *error)
{
    const struct selection *first = requests[0].selection;
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct selection wide = {.profiles = PROFILES_PLAIN,
                             .from_millis = INT64_MIN,
                             .to_millis = INT64_MAX,
                             .filters = filters,
                             .limits = first->limits};
    for (size_t i = 0; count == 1 && i < first->filter_count; i++) {
        if (strcmp(first->filters[i].key, "appId") == 0)
            filters[wide.filter_count++] = first->filters[i];
    }
    struct scan scan = {.count = count, .listener = listener};
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        wide.with_agent |= selection_uses_agent(requests[i].selection);
        if (requests[i].selection->profiles != PROFILES_PLAIN)
            wide.profiles = PROFILES_ALL;
        result = start_side(&scan.sides[i], &requests[i], leaf_kind, error);
    }
    if (result == 0)
        result = source->records(source, &wide, scan_record, &scan, error);
    for (size_t i = 0; i < count; i++) {
        result = stacks_finish(&scan.sides[i].sum_merge, result);
        result = stacks_finish(&scan.sides[i].leaf_merge, result);
        if (result == 0 && jp_call_tree_failed(&requests[i].out->sums))
            result = -ENOMEM;
    }
    return result;
}

void gathering_free(struct gathering *gathering)
{
    jp_call_tree_free(&gathering->sums);
    jp_call_tree_free(&gathering->leaves);
    stages_free(&gathering->stages);
    json_decref(gathering->identities);
}

bool gathering_next_sum(const struct gathering *gathering, uint32_t *position,
                        struct sample_sum *out)
{
    const struct jp_call_tree *tree = &gathering->sums;
    while (++*position < tree->nodes.count) {
        const struct jp_call_node *node = jp_call_tree_node(tree, *position);
        out->value = node->self;
        for (int label = SUM_LABELS - 1; out->value > 0 && label >= 0; label--) {
            out->labels[label] = jp_call_tree_name(tree, node->frame);
            node = jp_call_tree_node(tree, node->parent);
        }
        if (out->value > 0)
            return true;
    }
    return false;
}

size_t sum_kind(const struct sample_sum *sum)
{
    const char *name = sum->labels[LABEL_KIND] + strlen("[");
    if (strcmp(name, "wall/on_cpu]") == 0 || strcmp(name, "wall/off_cpu]") == 0)
        return JP_KIND_WALL;
    const size_t size = strlen(name) - strlen("]");
    size_t kind = 0;
    while (kind < JP_KIND_COUNT &&
           (jp_kinds[kind].is_level || strlen(jp_kinds[kind].name) != size ||
            memcmp(jp_kinds[kind].name, name, size) != 0))
        kind++;
    return kind;
}

bool sum_belongs_to(const struct sample_sum *sum, const json_t *application)
{
    const char *app_id = jp_field_text(application, "appId");
    return strcmp(sum->labels[LABEL_APP_ID], app_id) == 0 &&
           (*app_id ||
            strcmp(sum->labels[LABEL_SERVICE], jp_field_text(application, "service")) == 0);
}
