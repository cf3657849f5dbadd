#include "query/labels.h"

#include "select/selection.h"
#include "select/stacks.h"

#include <errno.h>
#include <string.h>

#define MAX_VALUES 200

struct labels {
    const struct stack_query *query;
    json_t *sets; /* By key, an object whose keys are its values. */
    bool failed;
    size_t rows;
    struct jp_error *error;
};

static void add_value(struct labels *labels, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    if (!json_object_get(labels->sets, key))
        json_object_set_new(labels->sets, key, json_object());
    json_t *values = json_object_get(labels->sets, key);
    if (json_object_size(values) == MAX_VALUES || json_object_get(values, value))
        return;
    labels->failed |= json_object_set(values, value, json_true()) != 0;
    labels->rows++;
    /* It is copied once more to be sorted, and then to be printed. */
    query_limits_hold(labels->query->selection.limits, 3 * (strlen(key) + strlen(value)));
}

/* Any key counts, unless a filter would take it for a key of the process. */
static void add_label_set(struct labels *labels, struct jp_labels set)
{
    for (struct jp_label label; jp_labels_next(&set, &label);) {
        if (filter_key_labels_samples(label.key))
            add_value(labels, label.key, label.value);
    }
}

static void add_process(struct labels *labels, const json_t *record)
{
    bool per_sample;
    const char *declared;
    for (size_t i = 0; (declared = filter_key_name(i, &per_sample)); i++) {
        if (!per_sample)
            add_value(labels, declared, filter_value(declared, record, NULL));
    }
    json_t *own = json_object_get(record, "labels");
    const char *name;
    json_t *value;
    json_object_foreach (own, name, value) {
        JP_AUTO_BUFFER struct jp_buffer key = {0};
        jp_buffer_printf(&key, "label.%s", name);
        labels->failed |= key.failed;
        if (!key.failed)
            add_value(labels, key.data, json_string_value(value));
    }
}

static int add_record(void *context, const struct jp_record *record)
{
    struct labels *labels = context;
    struct query_limits *limits = labels->query->selection.limits;
    if (query_limits_skips(limits, record))
        return 0;
    const int result = jp_record_decode(record, JP_COLUMNS_TOTALS, labels->error);
    if (result != 0)
        return result;
    bool has_samples = false;
    for (uint32_t i = 0; i < record->block->label_sets.count; i++) {
        const struct jp_labels set = jp_block_labels(record->block, i);
        if (stacks_has_label_set(labels->query, set)) {
            add_label_set(labels, set);
            has_samples = true;
        }
    }
    if (has_samples)
        add_process(labels, record->json);
    return labels->failed ? -ENOMEM : query_limits_check_rows(limits, labels->rows);
}

static json_t *sorted_lists(json_t *sets)
{
    json_auto_t *lists = json_object();
    JP_AUTO_FREE const char **keys = sorted_keys(sets, NULL);
    bool failed = !keys;
    for (size_t i = 0; !failed && keys[i]; i++) {
        JP_AUTO_FREE const char **values = sorted_keys(json_object_get(sets, keys[i]), NULL);
        json_auto_t *list = json_array();
        failed = !values || json_object_set(lists, keys[i], list) != 0;
        for (size_t j = 0; !failed && values[j]; j++)
            failed = json_array_append_new(list, json_string(values[j])) != 0;
    }
    return failed ? NULL : json_incref(lists);
}

int labels_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct label_values *values = result;
    json_auto_t *sets = json_object();
    struct labels labels = {&query->stacks, sets, false, 0, error};
    struct selection selection = query->stacks.selection;
    selection.with_agent = true;
    const int status = source->outlines(source, &selection, add_record, &labels, error);
    if (status != 0)
        return status;
    values->by_key = sorted_lists(sets);
    query->found = json_object_size(values->by_key) > 0;
    return values->by_key ? 0 : -ENOMEM;
}

void labels_free(void *result)
{
    json_decref(((struct label_values *)result)->by_key);
}
