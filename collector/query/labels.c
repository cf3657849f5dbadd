#include "query/labels.h"

#include "select/durations.h"
#include "select/selection.h"
#include "select/stacks.h"
#include "support/message.h"
#include "support/search.h"

#include <errno.h>
#include <string.h>

#define DEFAULT_VALUES 200
/* No summary has this key, so only records can tell its values. */
#define RUN_KEY "run"

struct labels {
    const struct stack_query *query;
    const char *key;
    const char *search;
    size_t limit;
    bool uses_index;
    json_t *sets; /* By key, an object whose keys are its values. */
    json_t *cut;  /* Has the keys with more values than the limit. */
    struct jp_buffer label_key;
    bool failed;
    size_t rows;
    struct jp_error *error;
};

static void add_value(struct labels *labels, const char *key, const char *value)
{
    if (!value || !*value || (labels->key && strcmp(labels->key, key) != 0) ||
        (labels->search && !text_contains(value, labels->search)))
        return;
    json_t *values = json_object_get(labels->sets, key);
    if (!values && json_object_set_new(labels->sets, key, json_object()) == 0)
        values = json_object_get(labels->sets, key);
    if (json_object_get(values, value))
        return;
    if (json_object_size(values) == labels->limit) {
        labels->failed |= json_object_set_nocheck(labels->cut, key, json_true()) != 0;
        return;
    }
    labels->failed |= json_object_set(values, value, json_true()) != 0;
    labels->rows++;
    /* It is copied once more to be sorted, and then to be printed. */
    query_limits_hold(labels->query->selection.limits, 3 * (strlen(key) + strlen(value)));
}

static void add_process_label(struct labels *labels, const char *name, const char *value)
{
    labels->label_key.size = 0;
    jp_buffer_puts(&labels->label_key, "label.");
    jp_buffer_puts(&labels->label_key, name);
    labels->failed |= labels->label_key.failed;
    if (!labels->failed)
        add_value(labels, labels->label_key.data, value);
}

static int check_size(const struct labels *labels)
{
    return labels->failed ? -ENOMEM
                          : query_limits_check_rows(labels->query->selection.limits, labels->rows);
}

static int add_row(void *context, const struct process_row *row)
{
    struct labels *labels = context;
    bool per_sample;
    const char *declared;
    for (size_t i = 0; (declared = filter_key_name(i, &per_sample)); i++) {
        if (!per_sample)
            add_value(labels, declared, filter_row_value(declared, row));
    }
    struct jp_labels own = row->labels;
    for (struct jp_label label; jp_labels_next(&own, &label);)
        add_process_label(labels, label.key, label.value);
    return check_size(labels);
}

/* Any key counts, unless a filter would take it for a key of the process. */
static void add_label_set(struct labels *labels, struct jp_labels set, struct jp_labels previous)
{
    for (struct jp_label label, known; jp_labels_next(&set, &label);) {
        /* Most sets differ from the one before in one value. */
        const bool is_known = jp_labels_next(&previous, &known) &&
                              strcmp(label.value, known.value) == 0 &&
                              strcmp(label.key, known.key) == 0;
        if (!is_known && filter_key_labels_samples(label.key) && !filter_key_is_internal(label.key))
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
    json_object_foreach (own, name, value)
        add_process_label(labels, name, json_string_value(value));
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
    /* Beside the plain profiles, those by duration tell only the names of timed methods. */
    const bool tells_only_calls =
        labels->query->selection.profiles == PROFILES_PLAIN && kind_is_of_calls(record->kind);
    bool has_samples = false;
    struct jp_labels previous = {0};
    for (uint32_t i = 0; i < record->block->label_sets.count; i++) {
        const struct jp_labels set = jp_block_labels(record->block, i);
        if (!stacks_has_label_set(labels->query, set))
            continue;
        if (tells_only_calls) {
            add_value(labels, JP_LABEL_CALL, jp_labels_get(set, JP_LABEL_CALL));
            continue;
        }
        add_label_set(labels, set, previous);
        previous = set;
        has_samples = true;
    }
    if (has_samples && labels->uses_index)
        add_value(labels, RUN_KEY, filter_value(RUN_KEY, record->json, NULL));
    else if (has_samples)
        add_process(labels, record->json);
    return check_size(labels);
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

/* Records that need not tell their processes apart can come from rollups of whole services. */
static bool can_use_index(const struct query *query)
{
    const struct selection *selection = &query->stacks.selection;
    for (size_t i = 0; i < selection->filter_count; i++) {
        if (strcmp(selection->filters[i].key, RUN_KEY) == 0)
            return false;
    }
    return selection->resolution == RESOLUTION_AUTO &&
           !(query->listing.key && strcmp(query->listing.key, RUN_KEY) == 0);
}

static int gather(struct labels *labels, struct source *source, struct reading *reading)
{
    struct stack_query asked = *labels->query;
    asked.selection.with_agent = !labels->uses_index;
    const bool only_samples = labels->key && filter_key_labels_samples(labels->key);
    const bool only_index = labels->uses_index && labels->key && !only_samples;
    if (!labels->key && asked.selection.profiles == PROFILES_PLAIN)
        asked.selection.profiles = PROFILES_ALL;
    reading->by = only_samples ? labels->key : NULL;
    reading->lists_labels = !labels->key;
    const int result =
        only_index ? 0 : read_outlines(source, &asked, reading, add_record, labels, labels->error);
    return result == 0 && labels->uses_index && !only_samples
               ? source->processes(source, &asked.selection, add_row, labels, labels->error)
               : result;
}

static int note_cut(struct query *query, const struct labels *labels)
{
    JP_AUTO_FREE const char **keys = sorted_keys(labels->cut, NULL);
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    for (size_t i = 0; keys && keys[i]; i++)
        list_append(&list, keys[i]);
    if (list.data)
        jp_fail(&query->cut, 0, "only %zu values of: %s", labels->limit, list.data);
    return keys && !list.failed ? 0 : -ENOMEM;
}

int labels_run(struct query *query, struct source *source, void *result, struct jp_error *error)
{
    struct label_values *values = result;
    json_auto_t *sets = json_object();
    json_auto_t *cut = json_object();
    struct labels labels = {
        .query = &query->stacks,
        .key = query->listing.key,
        .search = query->search,
        .limit = query->limit > 0 ? query->limit : DEFAULT_VALUES,
        .uses_index = can_use_index(query),
        .sets = sets,
        .cut = cut,
        .error = error,
    };
    int status = gather(&labels, source, &query->reading);
    jp_buffer_free(&labels.label_key);
    if (status == 0)
        status = note_cut(query, &labels);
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
