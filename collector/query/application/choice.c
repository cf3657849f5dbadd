#include "query/application/choice.h"

#include "select/selection.h"

#include <errno.h>

/* A store reads a selection whole if it has no more appIds than this. */
#define FEW_APPLICATIONS 8
/* Of more, it reads the latest. If that has no stage or operator it reads this many, and then all.
 */
#define SECOND_TRY 16

/* Which applications may be chosen, and how they are ranked. */
struct search {
    const struct query *query;
    struct source *source;
    struct selection selection;
    const json_t *compared; /* For a baseline, the application that it is for; else NULL. */
    json_t *found;          /* By key, those that may be chosen. */
};

/* Of an application's services it names the first in byte order, whatever the source's order. */
static int note_application(json_t *found, const char *app_id, const char *service)
{
    JP_AUTO_BUFFER struct jp_buffer buffer = {0};
    const char *key = application_key(&buffer, app_id, service);
    if (buffer.failed)
        return -ENOMEM;
    const char *named = jp_field_text(json_object_get(found, key), "service");
    if (named && strcmp(named, service) <= 0)
        return 0;
    json_t *application =
        json_pack("{ss ss si}", "appId", app_id, "service", service, "lastMillis", 0);
    return json_object_set_new(found, key, application) == 0 ? 0 : -ENOMEM;
}

static bool wants(const struct search *search, const char *rows)
{
    const char *by = search->query->stacks.by;
    return !by || strcmp(by, rows) == 0;
}

static void note_report(json_t *application, int64_t millis)
{
    if (application && millis > jp_field_integer(application, "lastMillis"))
        json_integer_set(json_object_get(application, "lastMillis"), millis);
}

static int note_gathered(const struct search *search, const struct gathering *gathering)
{
    int result = 0;
    struct sample_sum sum;
    for (uint32_t at = 0; result == 0 && gathering_next_sum(gathering, &at, &sum);) {
        if ((*sum.labels[LABEL_STAGE] && wants(search, "stage")) ||
            (*sum.labels[LABEL_OPERATOR] && wants(search, "operator")))
            result = note_application(search->found, sum.labels[LABEL_APP_ID],
                                      sum.labels[LABEL_SERVICE]);
    }
    const struct stages *stages = &gathering->stages;
    for (uint32_t i = 0; result == 0 && wants(search, "stage") && i < stages->table.count; i++) {
        const struct stage *stage = stages_at(stages, i);
        const json_t *identity =
            json_object_get(gathering->identities, stages_text(stages, stage->application));
        if (stage_is_listed(stages, stage, &search->selection))
            result = note_application(search->found, jp_field_text(identity, "appId"),
                                      jp_field_text(identity, "service"));
    }
    /* The index of processes has a driver only under the last application that it ran. */
    for (uint32_t i = 0; i < stages->table.count; i++) {
        const struct stage *stage = stages_at(stages, i);
        note_report(json_object_get(search->found, stages_text(stages, stage->application)),
                    stage->reported_millis);
    }
    return result;
}

static int note_last_report(void *found, const struct process_row *row)
{
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    json_t *application =
        json_object_get(found, application_key(&key, process_text(row, PROCESS_APP_ID),
                                               process_text(row, PROCESS_SERVICE)));
    note_report(application, row->last_millis);
    return key.failed ? -ENOMEM : 0;
}

/* Of any of an application's processes, whatever else the query selects. */
static int find_last_reports(const struct search *search, struct jp_error *error)
{
    json_auto_t *ids = json_object();
    json_auto_t *services = json_object();
    const char *key;
    json_t *application;
    json_object_foreach (search->found, key, application) {
        const char *id = jp_field_text(application, "appId");
        if (json_object_set(*id ? ids : services, *id ? id : jp_field_text(application, "service"),
                            json_true()) != 0)
            return -ENOMEM;
    }
    struct query_limits *limits = search->selection.limits;
    const int result = source_find_processes(search->source, "appId", ids, limits, note_last_report,
                                             search->found, error);
    return result != 0 ? result
                       : source_find_processes(search->source, "service", services, limits,
                                               note_last_report, search->found, error);
}

static int compare_latest_first(const json_t *a, const json_t *b)
{
    const int64_t last_a = jp_field_integer(a, "lastMillis");
    const int64_t last_b = jp_field_integer(b, "lastMillis");
    if (last_a != last_b)
        return last_a > last_b ? -1 : 1;
    const int order = strverscmp(jp_field_text(b, "appId"), jp_field_text(a, "appId"));
    return order != 0 ? order : strcmp(jp_field_text(a, "service"), jp_field_text(b, "service"));
}

static int compare_keys(const void *left, const void *right, void *found)
{
    return compare_latest_first(json_object_get(found, *(const char *const *)left),
                                json_object_get(found, *(const char *const *)right));
}

static bool have_equal(const json_t *a, const json_t *b, const char *field)
{
    return json_equal(json_object_get(a, field), json_object_get(b, field));
}

static bool is_same_application(const json_t *a, const json_t *b)
{
    return b && have_equal(a, b, "appId") &&
           (*jp_field_text(a, "appId") || have_equal(a, b, "service"));
}

static bool is_requirement(const struct filter *filter, const char *key)
{
    return !filter->excludes && strcmp(filter->key, key) == 0;
}

static bool names_key(const struct selection *selection, const char *key)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (is_requirement(&selection->filters[i], key))
            return true;
    }
    return false;
}

/* A baseline is of the same service, unless its filters say which application it is. */
static bool may_be_chosen(const struct search *search, const json_t *application)
{
    const json_t *compared = search->compared;
    if (!compared)
        return true;
    if (search->query->base_is_previous && (is_same_application(application, compared) ||
                                            compare_latest_first(application, compared) < 0))
        return false;
    return names_key(&search->selection, "appId") || names_key(&search->selection, "service") ||
           have_equal(application, compared, "service");
}

/*
 * Replaces `list` with those of `found` that may be chosen, the latest first. An application is its
 * own baseline only if there is no other.
 */
static int rank(const struct search *search, json_t *list, struct jp_error *error)
{
    int result = find_last_reports(search, error);
    if (result != 0)
        return result;
    JP_AUTO_FREE const char **keys = sorted_keys(search->found, compare_keys);
    if (!keys)
        return -ENOMEM;
    json_array_clear(list);
    json_t *itself = NULL;
    for (size_t i = 0; keys[i]; i++) {
        json_t *application = json_object_get(search->found, keys[i]);
        if (!may_be_chosen(search, application))
            continue;
        if (is_same_application(application, search->compared))
            itself = application;
        else
            result |= json_array_append(list, application);
    }
    return result != 0 || (itself && json_array_append(list, itself) != 0) ? -ENOMEM : 0;
}

struct index_scan {
    const struct search *search;
    json_t *app_ids; /* Of all the selected processes. */
};

static int note_process(void *context, const struct process_row *row)
{
    const struct index_scan *scan = context;
    const char *app_id = process_text(row, PROCESS_APP_ID);
    const char *role = process_text(row, PROCESS_ROLE);
    if (*app_id && json_object_set_nocheck(scan->app_ids, app_id, json_true()) != 0)
        return -ENOMEM;
    const bool is_spark = strcmp(role, "driver") == 0 || strcmp(role, "executor") == 0;
    const bool is_flink = strcmp(role, "jobmanager") == 0 || strcmp(role, "taskmanager") == 0;
    if ((is_spark && !wants(scan->search, "stage")) ||
        (is_flink && !wants(scan->search, "operator")))
        return 0;
    return note_application(scan->search->found, app_id, process_text(row, PROCESS_SERVICE));
}

/* Lists the applications that the index of processes has, or none if the selection has few. */
static int list_candidates(const struct search *search, json_t *list, struct jp_error *error)
{
    json_auto_t *app_ids = json_object();
    struct filter filters[APPLICATION_MAX_FILTERS];
    const struct selection processes = select_records(&search->selection, NULL, filters);
    const int result = search->source->processes(search->source, &processes, note_process,
                                                 &(struct index_scan){search, app_ids}, error);
    return result == 0 && json_object_size(app_ids) > FEW_APPLICATIONS ? rank(search, list, error)
                                                                       : result;
}

struct selection selection_without(const struct selection *selection, const char *key,
                                   struct filter filters[APPLICATION_MAX_FILTERS])
{
    struct selection rest = *selection;
    rest.filters = filters;
    rest.filter_count = 0;
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (!is_requirement(&selection->filters[i], key))
            filters[rest.filter_count++] = selection->filters[i];
    }
    return rest;
}

/*
 * Gathers the first `count` candidates that have an appId, and all that have none: most of those
 * are plain services. The rest go to `unread`.
 */
static int gather_latest(struct query *query, const struct search *search, const json_t *candidates,
                         size_t count, struct gathering *gathering, json_t *unread,
                         struct jp_error *error)
{
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct selection some = selection_without(&search->selection, "appId", filters);
    bool has_services = false;
    for (size_t i = 0, taken = 0; i < json_array_size(candidates); i++) {
        json_t *candidate = json_array_get(candidates, i);
        const char *app_id = jp_field_text(candidate, "appId");
        if (*app_id ? taken++ < count : !has_services)
            filters[some.filter_count++] = (struct filter){.key = "appId", .value = app_id};
        else if (*app_id && json_array_append(unread, candidate) != 0)
            return -ENOMEM;
        has_services |= !*app_id;
    }
    return gather(gathering, search->source, &some, &query->reading, error);
}

/* Returns 1 if one of the latest candidates is the application, 0 if not, or a negative errno. */
static int try_latest(struct query *query, const struct search *search, const json_t *candidates,
                      size_t count, struct application_choice *out, struct jp_error *error)
{
    json_auto_t *unread = json_array();
    json_object_clear(search->found);
    int result = gather_latest(query, search, candidates, count, &out->gathering, unread, error);
    if (result == 0)
        result = note_gathered(search, &out->gathering);
    JP_AUTO_BUFFER struct jp_buffer key = {0};
    for (size_t i = 0; result == 0 && i < json_array_size(unread); i++) {
        json_t *candidate = json_array_get(unread, i);
        if (json_object_set(search->found, application_key_of(&key, candidate), candidate) != 0)
            result = -ENOMEM;
    }
    if (result == 0)
        result = key.failed ? -ENOMEM : rank(search, out->applications, error);
    const json_t *chosen = application_chosen(out);
    return result != 0 ? result : !chosen || chosen != json_array_get(unread, 0);
}

static int list_gathered(const struct search *search, struct application_choice *out,
                         struct jp_error *error)
{
    json_object_clear(search->found);
    const int result = note_gathered(search, &out->gathering);
    return result == 0 ? rank(search, out->applications, error) : result;
}

static int search_store(struct query *query, const struct search *search,
                        struct application_choice *out, struct jp_error *error)
{
    json_auto_t *candidates = json_array();
    int result = list_candidates(search, candidates, error);
    if (result == 0 && json_array_size(candidates) > 0)
        result = try_latest(query, search, candidates, 1, out, error);
    if (result == 0 && json_array_size(candidates) > 0)
        result = try_latest(query, search, candidates, SECOND_TRY, out, error);
    if (result != 0)
        return JP_MIN(result, 0);
    result = gather(&out->gathering, search->source, &search->selection, &query->reading, error);
    return result == 0 ? list_gathered(search, out, error) : result;
}

static size_t count_own_filters(const struct application_choice *choice)
{
    return *jp_field_text(application_chosen(choice), "appId") ? 1 : 2;
}

/* The filters on the application come last. */
static void narrow(const struct selection *selection, struct application_choice *choice)
{
    const json_t *chosen = application_chosen(choice);
    const char *app_id = jp_field_text(chosen, "appId");
    choice->selection = selection_without(selection, "appId", choice->filters);
    if (!*app_id)
        choice->selection = selection_without(&choice->selection, "service", choice->filters);
    size_t *count = &choice->selection.filter_count;
    choice->filters[(*count)++] = (struct filter){.key = "appId", .value = app_id};
    if (!*app_id)
        choice->filters[(*count)++] =
            (struct filter){.key = "service", .value = jp_field_text(chosen, "service")};
}

struct selection application_whole(const struct application_choice *choice)
{
    const size_t count = count_own_filters(choice);
    return (struct selection){.from_millis = INT64_MIN,
                              .to_millis = INT64_MAX,
                              .filters = choice->filters + choice->selection.filter_count - count,
                              .filter_count = count,
                              .resolution = choice->selection.resolution,
                              .limits = choice->selection.limits};
}

/* Whether the selection has all of each of its applications, or none of it. */
static bool selects_whole_applications(const struct selection *selection)
{
    bool is_whole = selection->from_millis == INT64_MIN && selection->to_millis == INT64_MAX;
    for (size_t i = 0; i < selection->filter_count; i++)
        is_whole &=
            selection->filters[i].per_sample || strcmp(selection->filters[i].key, "appId") == 0;
    return is_whole;
}

static int choose(struct query *query, struct source *source, const struct selection *selection,
                  const json_t *compared, struct application_choice *out, struct jp_error *error)
{
    json_auto_t *found = json_object();
    const struct search search = {query, source, *selection, compared, found};
    out->applications = json_array();
    out->selection = *selection;
    if (!found || !out->applications)
        return -ENOMEM;
    int result = source->reads_once ? list_gathered(&search, out, error)
                                    : search_store(query, &search, out, error);
    if (result != 0 || !application_chosen(out))
        return result;
    narrow(selection, out);
    if (!source->reads_once && !selects_whole_applications(selection)) {
        JP_AUTO_BUFFER struct jp_buffer key = {0};
        const struct selection whole = application_whole(out);
        result = gather_names(&out->gathering, source, &whole,
                              application_key_of(&key, application_chosen(out)), error);
    }
    stages_finish(&out->gathering.stages);
    return result;
}

/* Rollups have exact totals, so they are read unasked. */
static struct selection select_samples(const struct selection *selection)
{
    struct selection samples = *selection;
    samples.type = "Profile";
    if (samples.profiles == PROFILES_ALL)
        samples.profiles = PROFILES_PLAIN;
    if (samples.resolution == RESOLUTION_FINEST)
        samples.resolution = RESOLUTION_AUTO;
    return samples;
}

int application_choose(struct query *query, struct source *source, struct scan_listener listener,
                       struct application_choice *out, struct application_choice *base,
                       struct jp_error *error)
{
    const struct selection selection = select_samples(&query->stacks.selection);
    const struct selection baseline = select_samples(&query->baseline);
    int result = 0;
    out->source = source;
    if (source->reads_once) {
        const struct gathering_request requests[] = {{&selection, &out->gathering},
                                                     {&baseline, base ? &base->gathering : NULL}};
        const char *kind = query->kind ? query->kind : jp_kinds[JP_KIND_CPU].name;
        result = gather_once(source, requests, base ? 2 : 1, base ? kind : NULL, listener, error);
    }
    if (result == 0)
        result = choose(query, source, &selection, NULL, out, error);
    if (result != 0 || !base || !application_chosen(out))
        return result;
    base->source = source;
    return choose(query, source, &baseline, application_chosen(out), base, error);
}

void application_choice_free(struct application_choice *choice)
{
    json_decref(choice->applications);
    gathering_free(&choice->gathering);
}
