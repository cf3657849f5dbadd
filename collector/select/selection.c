#include "select/selection.h"

#include "select/query_limits.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

#define LABEL_PREFIX "label."

static const struct filter_key {
    const char *name;
    const char *field; /* Of a record; NULL for a key that labels samples. */
} filter_keys[] = {
    {"service", "service"},
    {"host", "host"},
    {"process", "processUuid"},
    {"appId", "appId"},
    {"role", "role"},
    {"executor", "executor"},
    {"pod", "pod"},
    {"container", "containerId"},
    {"run", "run"},
    {"thread", NULL},
    {"state", NULL},
    {"stage", NULL},
    {"task", NULL},
    {"operator", NULL},
    {"subtask", NULL},
    {"wait", NULL},
};

static const struct filter_key *find_key(const char *name)
{
    for (size_t i = 0; i < JP_COUNT(filter_keys); i++) {
        if (strcmp(filter_keys[i].name, name) == 0)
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

int filter_key_check(const char *key, bool *per_sample, struct jp_error *error)
{
    *per_sample = filter_key_labels_samples(key);
    if (find_key(key) || label_name(key))
        return 0;
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (size_t i = 0; i < JP_COUNT(filter_keys); i++)
        list_append(&valid, filter_keys[i].name);
    list_append(&valid, LABEL_PREFIX "KEY");
    return fail_unknown(error, "key", key, &valid);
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
    const json_t *labels = json_object_get(fields, "labels");
    const char *value;
    if (label_name(key))
        value = jp_field_text(labels, label_name(key));
    else if (known && known->field)
        value = jp_field_text(fields, known->field);
    else
        value = label_set ? jp_labels_get(*label_set, key) : NULL;
    if (strcmp(key, "executor") == 0 && jp_field_text(labels, key))
        value = jp_field_text(labels, key);
    return value ? value : "";
}

static bool allows(const struct selection *selection, const char *key, const char *value)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (!filter->excludes && strcmp(filter->key, key) == 0 && strcmp(filter->value, value) == 0)
            return true;
    }
    return false;
}

static bool passes(const struct selection *selection, const json_t *fields,
                   const struct jp_labels *label_set)
{
    for (size_t i = 0; i < selection->filter_count; i++) {
        const struct filter *filter = &selection->filters[i];
        if (filter->per_sample != (label_set != NULL))
            continue;
        const char *value = filter_value(filter->key, fields, label_set);
        if (filter->excludes ? strcmp(filter->value, value) == 0
                             : !allows(selection, filter->key, value))
            return false;
    }
    return true;
}

bool selection_has_process(const struct selection *selection, const json_t *fields)
{
    return passes(selection, fields, NULL);
}

bool selection_has_label_set(const struct selection *selection, struct jp_labels label_set)
{
    return passes(selection, NULL, &label_set);
}

bool selection_has_summary(const struct selection *selection, const json_t *summary)
{
    return jp_field_integer(summary, "firstMillis") < selection->to_millis &&
           jp_field_integer(summary, "lastMillis") >= selection->from_millis &&
           selection_has_process(selection, summary);
}

bool selection_has_record(const struct selection *selection, const struct jp_record *record)
{
    if (selection->type && strcmp(selection->type, record->type) != 0)
        return false;
    if (selection->kind && (!record->kind || strcmp(selection->kind, record->kind) != 0))
        return false;
    return record->start_millis >= selection->from_millis &&
           record->start_millis < selection->to_millis &&
           selection_has_process(selection, record->json);
}

struct scan {
    const struct selection *selection;
    record_visitor visit;
    void *context;
};

static int visit_if_selected(void *context, const struct jp_record *record)
{
    const struct scan *scan = context;
    if (query_limits_check_time(scan->selection->limits) != 0)
        return -E2BIG;
    return selection_has_record(scan->selection, record) ? scan->visit(scan->context, record) : 0;
}

int selection_scan(const struct selection *selection, struct source *source, record_visitor visit,
                   void *context, struct jp_error *error)
{
    struct scan scan = {selection, visit, context};
    return source->records(source, selection, visit_if_selected, &scan, error);
}

int selection_scan_outlines(const struct selection *selection, struct source *source,
                            record_visitor visit, void *context, struct jp_error *error)
{
    if (!source->outlines)
        return selection_scan(selection, source, visit, context, error);
    struct scan scan = {selection, visit, context};
    return source->outlines(source, selection, visit_if_selected, &scan, error);
}
