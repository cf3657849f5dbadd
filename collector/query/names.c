#include "query/names.h"

#include "jvmpulse/model/kind.h"
#include "select/selection.h"
#include "support/message.h"

#include <errno.h>
#include <string.h>

/*
 * The CPU time for seeking a name outside the selection. A mistyped name occurs nowhere, so without
 * this limit it would have a collector read its whole store.
 */
#define WIDER_SEARCH_MILLIS 2000

struct search {
    const char *name;
    bool is_kind;
    json_t *met; /* The query's kinds or its label keys. */
    struct jp_error *error;
};

static bool is_found(const struct search *search)
{
    return json_object_get(search->met, search->name) != NULL;
}

static int search_in(const struct search *search, struct source *source,
                     const struct selection *selection)
{
    if (is_found(search))
        return 0;
    if (!search->is_kind)
        return source->label_keys(source, selection, search->name, search->met, search->error);
    json_auto_t *kinds = json_object();
    const int result = source->kinds(source, selection, kinds, search->error);
    /* A result may already point into an entry, so none is replaced. */
    return json_object_update_missing(search->met, kinds) == 0 ? result : -ENOMEM;
}

/*
 * A name that occurs only outside the selection is no mistake: the result is merely empty. So the
 * search widens to all kinds and processes, first in the same time range and then in any.
 */
static int search_widely(const struct search *search, struct source *source,
                         const struct selection *selection)
{
    struct query_limits limits = {.allowed_millis = WIDER_SEARCH_MILLIS};
    query_limits_start(&limits);
    struct selection wider = {.type = selection->type,
                              .from_millis = selection->from_millis,
                              .to_millis = selection->to_millis,
                              .limits = &limits};
    int result = search_in(search, source, &wider);
    if (result == 0 && (wider.from_millis != INT64_MIN || wider.to_millis != INT64_MAX)) {
        wider.from_millis = INT64_MIN;
        wider.to_millis = INT64_MAX;
        result = search_in(search, source, &wider);
    }
    return limits.exceeded ? 0 : result;
}

static int search_query(const struct search *search, const struct query *query,
                        struct source *source)
{
    if (!source)
        return 0;
    struct source *baseline = query->baseline_source ? query->baseline_source : source;
    int result = search_in(search, source, &query->stacks.selection);
    if (result == 0 && query->type->has_baseline)
        result = search_in(search, baseline, &query->baseline);
    return result == 0 ? search_widely(search, source, &query->stacks.selection) : result;
}

static int check_kind(const struct query *query, struct source *source, struct jp_error *error)
{
    if (!query->kind || jp_kind_find(query->kind))
        return 0;
    const struct search search = {query->kind, true, query->met_kinds, error};
    const int result = search_query(&search, query, source);
    if (result != 0 || is_found(&search))
        return result;
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++)
        list_append(&valid, kind->name);
    const char *name;
    json_t *description;
    json_object_foreach (query->met_kinds, name, description) {
        if (!jp_kind_find(name))
            list_append(&valid, name);
    }
    return fail_unknown(error, "kind", query->kind, &valid);
}

static int check_key(const struct query *query, const char *key, struct source *source,
                     struct jp_error *error)
{
    bool per_sample;
    struct jp_error unknown; /* It ends with the list of the declared keys. */
    if (filter_key_check(key, &per_sample, &unknown) == 0)
        return 0;
    const struct search search = {key, false, query->met_keys, error};
    const int result = search_query(&search, query, source);
    if (result != 0 || is_found(&search))
        return result;
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    jp_buffer_puts(&text, unknown.text);
    const char *name;
    json_t *value;
    json_object_foreach (query->met_keys, name, value) {
        if (filter_key_check(name, &per_sample, &unknown) != 0)
            list_append(&text, name);
    }
    return text.failed ? -ENOMEM : jp_fail(error, -EINVAL, "%s", text.data);
}

static int check_filters(const struct query *query, const struct selection *selection,
                         struct source *source, struct jp_error *error)
{
    int result = 0;
    for (size_t i = 0; i < selection->filter_count && result == 0; i++)
        result = check_key(query, selection->filters[i].key, source, error);
    return result;
}

int names_check(const struct query *query, struct source *source, struct jp_error *error)
{
    /* Any other query takes no kind, and has had its keys checked as they were parsed. */
    if (!query_type_reads_samples(query->type))
        return 0;
    int result = check_kind(query, source, error);
    if (result == 0)
        result = check_filters(query, &query->stacks.selection, source, error);
    if (result == 0)
        result = check_filters(query, &query->baseline, source, error);
    if (result == 0 && query->stacks.by)
        result = check_key(query, query->stacks.by, source, error);
    return result;
}

bool names_is_failure(const char *text)
{
    static const char *const prefixes[] = {"unknown kind \"", "unknown key \""};
    for (size_t i = 0; i < JP_COUNT(prefixes); i++) {
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

int names_find_unit(const struct query *query, struct source *source, const char **out,
                    struct jp_error *error)
{
    const int result = check_kind(query, source, error);
    const struct jp_kind *declared = jp_kind_find(query->kind);
    if (query->stacks.use_samples)
        *out = "samples";
    else if (!query->kind)
        *out = source->unit_unknown ? "count" : jp_kinds[JP_KIND_CPU].unit;
    else if (declared)
        *out = declared->unit;
    else
        *out = jp_field_text(json_object_get(query->met_kinds, query->kind), "unit");
    return result;
}
