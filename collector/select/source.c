#include "select/source.h"

#include "jvmpulse/model/kind.h"
#include "select/durations.h"
#include "select/query_limits.h"

#include <errno.h>

const struct rollup_level rollup_levels[ROLLUP_LEVELS] = {
    {"1m", ROLLUP_MINUTE_MILLIS},        {"10m", 10 * ROLLUP_MINUTE_MILLIS},
    {"1h", 60 * ROLLUP_MINUTE_MILLIS},   {"6h", 360 * ROLLUP_MINUTE_MILLIS},
    {"1d", 1440 * ROLLUP_MINUTE_MILLIS},
};

int source_find_processes(struct source *source, const char *key, json_t *values,
                          struct query_limits *limits, process_visitor visit, void *context,
                          struct jp_error *error)
{
    /* For more than these, one pass over the whole index is as good as a search for each. */
    struct filter filters[64];
    struct selection selection = {
        .from_millis = INT64_MIN, .to_millis = INT64_MAX, .filters = filters, .limits = limits};
    const char *value;
    json_t *unused;
    json_object_foreach (json_object_size(values) <= JP_COUNT(filters) ? values : NULL, value,
                         unused)
        filters[selection.filter_count++] = (struct filter){.key = key, .value = value};
    return json_object_size(values) > 0
               ? source->processes(source, &selection, visit, context, error)
               : 0;
}

int source_add_kind(json_t *kinds, const struct jp_kind *kind)
{
    const char *name = kind_without_prefix(kind->name);
    if (json_object_get(kinds, name))
        return 0;
    json_t *entry = json_pack("{ss sb}", "unit", kind->unit, "level", kind->is_level);
    return json_object_set_new(kinds, name, entry) == 0 ? 0 : -ENOMEM;
}

int source_note_kind(void *kinds, const struct jp_record *record)
{
    return record->kind ? source_add_kind(kinds, &record->block->kind) : 0;
}

int source_note_label_keys(void *keys, const struct jp_record *record)
{
    const json_t *sets = json_object_get(record->json, "labelSets");
    for (size_t i = 0; i < json_array_size(sets); i++) {
        const char *key;
        json_t *value;
        json_object_foreach (json_array_get(sets, i), key, value) {
            if (!json_object_get(keys, key) && json_object_set(keys, key, json_true()) != 0)
                return -ENOMEM;
        }
    }
    return 0;
}
