#include "query/query.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/model/kind.h"
#include "jvmpulse/text.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

/* Without --time-limit, the longest that a mistyped kind or key keeps a collector busy. */
#define NAME_SEARCH_MILLIS 1000

int query_index(const struct query_type *const *catalog, const char *name)
{
    for (int i = 0; catalog[i]; i++) {
        if (strcmp(catalog[i]->name, name) == 0)
            return i;
    }
    return -1;
}

const struct query_flag *query_flag_find(const struct query_type *type, const char *name)
{
    for (const struct query_flag *const *flag = type->flags; *flag; flag++) {
        if (strcmp((*flag)->name, name) == 0)
            return *flag;
    }
    return NULL;
}

bool query_type_reads_samples(const struct query_type *type)
{
    return type->record_type && strcmp(type->record_type, "Profile") == 0;
}

bool query_type_takes_key(const struct query_type *type, const char *key)
{
    for (const char *const *own = type->keys; own && *own; own++) {
        if (strcmp(*own, key) == 0)
            return true;
    }
    return query_type_reads_samples(type);
}

static const struct query_format *default_format(const struct query_type *type,
                                                 enum query_caller caller)
{
    for (const struct query_format *format = type->formats; format->name; format++) {
        if (caller == QUERY_FROM_HTTP && strcmp(format->name, "json") == 0)
            return format;
    }
    return type->formats;
}

static int apply_parameter(struct query *query, const char *name, char *value,
                           struct jp_error *error)
{
    const struct query_flag *flag = query_flag_find(query->type, name);
    if (!flag) {
        JP_AUTO_BUFFER struct jp_buffer valid = {0};
        for (const struct query_flag *const *each = query->type->flags; *each; each++)
            list_append(&valid, (*each)->name);
        return fail_unknown(error, "option", name, &valid);
    }
    if (flag->placeholder && !*value)
        return jp_fail(error, -EINVAL, "--%s needs a value: %s", name, flag->placeholder);
    return flag->parse(&(struct flag_use){query, name, value, (char *)query + flag->field, error});
}

static int apply_parameters(struct query *query, const struct query_parameter *parameters,
                            size_t count, struct jp_error *error)
{
    /* All are copied first, because the buffer moves as it grows. */
    for (size_t i = 0; i < count; i++) {
        json_auto_t *text = jp_json_cstring(parameters[i].value ? parameters[i].value : "");
        if (!text)
            return -ENOMEM;
        jp_buffer_append(&query->values, json_string_value(text), json_string_length(text) + 1);
    }
    int result = query->values.failed ? -ENOMEM : 0;
    for (size_t i = 0, at = 0; i < count && result == 0; i++) {
        char *value = query->values.data + at;
        at += strlen(value) + 1;
        result = apply_parameter(query, parameters[i].name, value, error);
    }
    return result;
}

int query_prepare_kind(struct query *query, struct jp_error *error)
{
    const char *kind = query->kind ? query->kind : jp_kinds[JP_KIND_CPU].name;
    if (query->stacks.states != STATES_ALL && jp_kind_find(kind) != &jp_kinds[JP_KIND_WALL])
        return jp_fail(error, -EINVAL, "--state needs --kind wall: only wall samples have a state");
    query->stacks.selection.kind = kind;
    query->baseline.kind = kind;
    return 0;
}

static int prepare(struct query *query, enum query_caller caller, struct jp_error *error)
{
    int64_t *allowed = &query->limits.allowed_millis;
    query->name_search_millis = *allowed > 0 ? *allowed : NAME_SEARCH_MILLIS;
    if (*allowed == 0 && !query->type->has_no_time_limit)
        *allowed = caller == QUERY_FROM_HTTP ? QUERY_DEFAULT_MILLIS : QUERY_LONG_MILLIS;
    if (caller == QUERY_FROM_HTTP && *allowed > QUERY_LONG_MILLIS)
        return jp_fail(error, -EINVAL, "--time-limit is over a collector's limit of %d minutes",
                       (int)(QUERY_LONG_MILLIS / 60000));
    if (query->stacks.selection.from_millis > query->stacks.selection.to_millis)
        return jp_fail(error, -EINVAL, "--from is later than --to");
    if (query->baseline.from_millis > query->baseline.to_millis)
        return jp_fail(error, -EINVAL, "--base-from is later than --base-to");
    query->view = query->format->view;
    return query->type->prepare ? query->type->prepare(query, error) : 0;
}

int query_parse(const struct query_type *const *catalog, const char *name,
                const struct query_parameter *parameters, size_t count, enum query_caller caller,
                struct query **out, struct jp_error *error)
{
    *out = NULL;
    const int index = query_index(catalog, name);
    if (index < 0)
        return jp_fail(error, -ENOENT, "unknown query \"%.80s\"", name);
    const struct query_type *type = catalog[index];
    struct query *query = calloc(1, sizeof(*query));
    if (!query)
        return jp_fail(error, -ENOMEM, "out of memory");
    query->met_kinds = json_object();
    query->met_keys = json_object();
    query->catalog = catalog;
    query->type = type;
    query->format = default_format(type, caller);
    query->now_millis = jp_epoch_millis();
    query->stacks.selection = (struct selection){.type = type->record_type,
                                                 .from_millis = INT64_MIN,
                                                 .to_millis = INT64_MAX,
                                                 .filters = query->filters,
                                                 .limits = &query->limits};
    query->stacks.selection.profiles =
        query_type_reads_samples(type) ? PROFILES_PLAIN : PROFILES_ALL;
    query->slower_than_nanos = query->faster_than_nanos = NO_BOUND;
    query->baseline = query->stacks.selection;
    query->baseline.filters = query->baseline_filters;
    int result = query->met_kinds && query->met_keys
                     ? apply_parameters(query, parameters, count, error)
                     : -ENOMEM;
    if (result == 0)
        result = prepare(query, caller, error);
    result = query_outcome(query, result, error);
    if (result == 0)
        *out = query;
    else
        query_destroy(query);
    return result;
}

void query_destroy(struct query *query)
{
    if (!query)
        return;
    if (query->result && query->type->free_result)
        query->type->free_result(query->result);
    free(query->result);
    json_decref(query->met_kinds);
    json_decref(query->met_keys);
    jp_buffer_free(&query->values);
    jp_buffer_free(&query->focus);
    jp_buffer_free(&query->own);
    free(query);
}

int query_outcome(const struct query *query, int result, struct jp_error *error)
{
    if (query->limits.exceeded)
        return jp_fail(error, -E2BIG, "%s", query->limits.cause.text);
    return result == -ENOMEM ? jp_fail(error, result, "out of memory") : result;
}

/* Stage 9 comes before stage 10. */
static int compare_names(const void *a, const void *b, void *object)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

const char **sorted_keys(json_t *object, int (*compare)(const void *, const void *, void *object))
{
    const char **keys = calloc(json_object_size(object) + 1, sizeof(*keys));
    if (!keys)
        return NULL;
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        keys[count++] = json_object_iter_key(at);
    qsort_r(keys, count, sizeof(*keys), compare ? compare : compare_names, object);
    return keys;
}
