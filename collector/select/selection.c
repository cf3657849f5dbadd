#include "select/selection.h"

#include "select/durations.h"
#include "select/process.h"
#include "select/query_limits.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define LABEL_PREFIX "label."

/*
 * The keys of processes, each with the field of a record that holds it. Any other key, but for
 * label.KEY, is a sample's label: those below are listed only for help and error messages.
 */
static const struct filter_key {
    const char *name;
    const char *field;
    enum process_text text; /* With a field: where a row has it, or PROCESS_TEXTS if nowhere. */
} filter_keys[] = {
    {"service", "service", PROCESS_SERVICE},
    {"host", "host", PROCESS_HOST},
    {"process", "processUuid", PROCESS_UUID},
    {"appId", "appId", PROCESS_APP_ID},
    {"role", "role", PROCESS_ROLE},
    {"executor", "executor", PROCESS_EXECUTOR},
    {"pod", "pod", PROCESS_POD},
    {"container", "containerId", PROCESS_CONTAINER},
    {"run", "run", PROCESS_TEXTS},
    {FILTER_KEY_AGENT, AGENT_VERSION, PROCESS_AGENT},
    {.name = "thread"},
    {.name = "state"},
    {.name = "stage"},
    {.name = "task"},
    {.name = "query"},
    {.name = "job"},
    {.name = "operator"},
    {.name = "subtask"},
    {.name = "wait"},
    {.name = JP_LABEL_ENDPOINT},
    {.name = JP_LABEL_CALL},
    {.name = JP_LABEL_PEER},
};

static const struct filter_key *find_key(const char *name)
{
    for (size_t i = 0; i < JP_COUNT(filter_keys); i++) {
        if (filter_keys[i].name[0] == name[0] && strcmp(filter_keys[i].name, name) == 0)
            return &filter_keys[i];
    }
    return NULL;
}

static const char *label_name(const char *key)
{
    const size_t size = strlen(LABEL_PREFIX);
    return strncmp(key, LABEL_PREFIX, size) == 0 && key[size] ? key + size : NULL;
}

bool filter_key_labels_samples(const char *key)
{
    const struct filter_key *known = find_key(key);
    return known ? !known->field : !label_name(key);
}

bool filter_key_is_declared(const char *key)
{
    return find_key(key) || label_name(key);
}

bool filter_key_is_internal(const char *key)
{
    return strcmp(key, JP_LABEL_DURATION) == 0 || strcmp(key, JP_LABEL_SLOW_CALL) == 0;
}

void filter_keys_list(struct jp_buffer *list)
{
    for (size_t i = 0; i < JP_COUNT(filter_keys); i++)
        list_append(list, filter_keys[i].name);
    list_append(list, LABEL_PREFIX "KEY");
}

const char *filter_key_name(size_t index, bool *per_sample)
{
    if (index >= JP_COUNT(filter_keys))
        return NULL;
    *per_sample = !filter_keys[index].field;
    return filter_keys[index].name;
}

const char *filter_value(const char *key, const json_t *fields, const struct jp_labels *label_set)
{
    const struct filter_key *known = find_key(key);
    const char *value;
    if (known ? !known->field : !label_name(key)) {
        value = label_set ? jp_labels_get(*label_set, key) : NULL;
        return value ? value : "";
    }
    const json_t *labels = json_object_get(fields, "labels");
    if (!known)
        value = jp_field_text(labels, label_name(key));
    else if (strcmp(key, FILTER_KEY_AGENT) == 0)
        value = process_agent_version(fields);
    else
        value = jp_field_text(fields, known->field);
    /* The option label.executor outranks what the agent has detected. */
    if (strcmp(key, "executor") == 0 && jp_field_text(labels, key))
        value = jp_field_text(labels, key);
    return value ? value : "";
}

const char *filter_row_value(const char *key, const struct process_row *row)
{
    const struct filter_key *known = find_key(key);
    const char *name = known ? (known->text == PROCESS_EXECUTOR ? key : NULL) : label_name(key);
    const char *label = name ? jp_labels_get(row->labels, name) : NULL;
    if (label)
        return label;
    return known && known->field && known->text != PROCESS_TEXTS ? process_text(row, known->text)
                                                                 : "";
}

int filter_set_value(const char *key, json_t *fields, json_t *value)
{
    const struct filter_key *known = find_key(key);
    if (known && known->field)
        return json_object_set_new(fields, known->field, value) == 0 ? 0 : -ENOMEM;
    if (!label_name(key)) {
        json_decref(value);
        return 0;
    }
    if (!json_object_get(fields, "labels"))
        (void)json_object_set_new(fields, "labels", json_object());
    json_t *labels = json_object_get(fields, "labels");
    return json_object_set_new(labels, label_name(key), value) == 0 ? 0 : -ENOMEM;
}

/* A filter on `call` may leave out the package. */
static bool matches(const struct filter *filter, const char *value)
{
    if (strcmp(filter->value, value) == 0)
        return true;
    if (strcmp(filter->key, JP_LABEL_CALL) != 0)
        return false;
    const char *method = strrchr(value, '.');
    const char *package_end = method ? memrchr(value, '.', (size_t)(method - value)) : NULL;
    return package_end && strcmp(filter->value, package_end + 1) == 0;
}

static bool allows(const struct selection *selection, const char *key, const char *value)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (!filter->excludes && strcmp(filter->key, key) == 0 && matches(filter, value))
            return true;
    }
    return false;
}

static bool holds(const struct selection *selection, const struct filter *filter, const char *value)
{
    if (filter->test == FILTER_EQUALS)
        return filter->excludes ? !matches(filter, value) : allows(selection, filter->key, value);
    const int64_t nanos = duration_parse(value);
    return nanos >= 0 && (nanos >= filter->nanos) == (filter->test == FILTER_AT_LEAST);
}

/* One of the three is given. */
static bool passes(const struct selection *selection, const json_t *fields,
                   const struct process_row *row, const struct jp_labels *label_set)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (filter->per_sample != (label_set != NULL))
            continue;
        const char *value =
            row ? filter_row_value(filter->key, row) : filter_value(filter->key, fields, label_set);
        if (!holds(selection, filter, value))
            return false;
    }
    return true;
}

static bool selection_has_process(const struct selection *selection, const json_t *fields)
{
    return passes(selection, fields, NULL, NULL);
}

bool selection_has_label_set(const struct selection *selection, struct jp_labels label_set)
{
    struct met_calls *met = selection->met_calls;
    if (met)
        *(jp_labels_get(label_set, JP_LABEL_CALL) ? &met->timed : &met->requests) = true;
    return passes(selection, NULL, NULL, &label_set);
}

bool selection_allows(const struct selection *selection, const char *key, const char *value)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (strcmp(filter->key, key) == 0 && !holds(selection, filter, value))
            return false;
    }
    return true;
}

bool selection_has_kind(const struct selection *selection, const char *kind)
{
    if (selection->profiles == (kind_is_of_calls(kind) ? PROFILES_PLAIN : PROFILES_OF_CALLS))
        return false;
    return !selection->kind || strcmp(selection->kind, kind_without_prefix(kind)) == 0;
}

int selection_visit_process(const struct selection *selection, const struct process_row *row,
                            process_visitor visit, void *context)
{
    if (query_limits_check_step(selection->limits) != 0)
        return -E2BIG;
    const bool is_selected = row->first_millis < selection->to_millis &&
                             row->last_millis >= selection->from_millis &&
                             passes(selection, NULL, row, NULL);
    return is_selected ? visit(context, row) : 0;
}

int selection_visit_summary(const struct selection *selection, const json_t *summary,
                            process_visitor visit, void *context)
{
    JP_AUTO_BUFFER struct jp_buffer scratch = {0};
    struct process_row row;
    const int result = process_row_of(summary, &scratch, &row);
    return result == 0 ? selection_visit_process(selection, &row, visit, context) : result;
}

int selection_narrow(const struct selection *selection, json_t *values)
{
    static const char *const keys[] = {"process", "appId", "service"};
    for (size_t key = 0; key < JP_COUNT(keys); key++) {
        for (size_t i = 0; i < selection->filter_count; i++) {
            const struct filter *filter = &selection->filters[i];
            if (!filter->excludes && strcmp(filter->key, keys[key]) == 0 &&
                json_object_set_nocheck(values, filter->value, json_true()) != 0)
                return -ENOMEM;
        }
        if (json_object_size(values) > 0 && !json_object_get(values, ""))
            return (int)find_key(keys[key])->text;
        json_object_clear(values);
    }
    return PROCESS_TEXTS;
}

bool selection_may_have_process(const struct selection *selection, const char *uuid)
{
    for (size_t i = 0; uuid && i < selection->filter_count; i++) {
        if (!selection->filters[i].excludes && strcmp(selection->filters[i].key, "process") == 0)
            return allows(selection, "process", uuid);
    }
    return true;
}

bool selection_filters_processes(const struct selection *selection)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (!selection->filters[i].per_sample)
            return true;
    }
    return false;
}

static bool filters_agent(const struct selection *selection)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (strcmp(selection->filters[i].key, FILTER_KEY_AGENT) == 0)
            return true;
    }
    return false;
}

bool selection_uses_agent(const struct selection *selection)
{
    return selection->with_agent || filters_agent(selection);
}

bool selection_needs_more(const struct selection *selection, const json_t *fields,
                          const json_t *summary)
{
    return (identity_is_pending(fields) && !identity_is_known(summary)) ||
           (selection_uses_agent(selection) && !process_agent_version(summary));
}

int selection_judge(const struct selection *selection, json_t *fields, const json_t *summary)
{
    if (identity_complete(fields, summary) != 0)
        return -ENOMEM;
    if (selection_uses_agent(selection)) {
        const char *version = process_agent_version(summary);
        if (json_object_set_new(fields, AGENT_VERSION, json_string(version ? version : "")) != 0)
            return -ENOMEM;
    }
    return selection_has_process(selection, fields);
}

static bool is_in_range(const struct selection *selection, const struct jp_record *record)
{
    if (selection->type && strcmp(selection->type, record->type) != 0)
        return false;
    if (!selection_has_kind(selection, record->kind ? record->kind : ""))
        return false;
    return record->start_millis >= selection->from_millis &&
           record->start_millis < selection->to_millis;
}

bool selection_may_have(const struct selection *selection, const struct jp_record *record)
{
    const bool shows_later = identity_is_pending(record->json) || filters_agent(selection);
    return is_in_range(selection, record) &&
           (shows_later || selection_has_process(selection, record->json));
}

int selection_visit(const struct selection *selection, const struct jp_record *record,
                    const json_t *summary, record_visitor visit, void *context)
{
    if (query_limits_check_time(selection->limits) != 0)
        return -E2BIG;
    if (!is_in_range(selection, record))
        return 0;
    if (identity_complete(record->json, summary) != 0)
        return -ENOMEM;
    /* Where only a filter needs the agent's version, the record must come out without it. */
    const bool needs_copy = filters_agent(selection) && !selection->with_agent;
    json_auto_t *fields = needs_copy ? json_copy(record->json) : json_incref(record->json);
    const int result = selection_judge(selection, fields, summary);
    return result > 0 ? visit(context, record) : result;
}
