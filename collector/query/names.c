#include "query/names.h"

#include "jvmpulse/model/kind.h"
#include "query/calls.h"
#include "select/selection.h"
#include "support/message.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* A newer agent's records are most likely among the latest, which a store would read last. */
#define LATEST_MILLIS 300000

/* A mistyped name occurs nowhere, so only `limits` keeps a collector from reading its whole store.
 */
struct search {
    const struct query *query;
    struct source *source;
    struct query_limits limits; /* For all of a query's names together. */
    struct jp_error *error;
};

static struct search start_search(const struct query *query, struct source *source,
                                  struct jp_error *error)
{
    struct search search = {query, source, {.allowed_millis = query->name_search_millis}, error};
    query_limits_start(&search.limits);
    return search;
}

/* `met` is the query's met_kinds or its met_keys. */
static int search_in(struct search *search, struct source *source, struct selection selection,
                     const char *name, json_t *met)
{
    if (!source || json_object_get(met, name))
        return 0;
    selection.limits = &search->limits;
    if (met == search->query->met_keys)
        return read_label_keys(source, &selection, name, met, search->error);
    json_auto_t *kinds = json_object();
    const int result = read_kinds(source, &selection, kinds, search->error);
    /* A result may already point into an entry, so none is replaced. */
    return json_object_update_missing(met, kinds) == 0 ? result : -ENOMEM;
}

/* Adds the data's names to `met`, until it has `name` or the time is up. */
static int search_data(struct search *search, const char *name, json_t *met)
{
    const struct query *query = search->query;
    const struct selection *selection = &query->stacks.selection;
    struct selection latest = *selection;
    latest.kind = NULL;
    latest.from_millis =
        JP_MAX(latest.from_millis, JP_MIN(latest.to_millis, query->now_millis) - LATEST_MILLIS);
    /* A name that occurs only outside the selection is no mistake: the result is merely empty. */
    const struct selection everything = {
        .type = selection->type, .from_millis = INT64_MIN, .to_millis = INT64_MAX};
    struct source *source = search->source;
    int result = search_in(search, source, latest, name, met);
    if (result == 0)
        result = search_in(search, source, *selection, name, met);
    if (result == 0 && query->type->has_baseline)
        result = search_in(search, query->baseline_source ? query->baseline_source : source,
                           query->baseline, name, met);
    if (result == 0)
        result = search_in(search, source, everything, name, met);
    return search->limits.exceeded ? 0 : result;
}

static int refuse(const struct search *search, const char *what, const char *name,
                  const struct jp_buffer *valid)
{
    if (valid->failed)
        return -ENOMEM;
    if (!search->limits.exceeded)
        return fail_unknown(search->error, what, name, valid);
    return jp_fail(search->error, -EINVAL,
                   "unknown %s \"%.80s\", as far as a search of %" PRId64
                   " ms shows; if a newer agent sends it, "
                   "use a filter or a shorter range, or raise --time-limit; else use one of: %s",
                   what, name, search->limits.allowed_millis, valid->data);
}

static int check_kind(struct search *search)
{
    const struct query *query = search->query;
    if (!query->kind || jp_kind_find(query->kind))
        return 0;
    const int result = search_data(search, query->kind, query->met_kinds);
    if (result != 0)
        return result;
    const json_t *told = json_object_get(query->met_kinds, query->kind);
    if (told)
        return json_is_true(json_object_get(told, "level"))
                   ? calls_refuse_level(query, search->error)
                   : 0;
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    for (const struct jp_kind *kind = jp_kinds; kind->name; kind++)
        list_append(&valid, kind->name);
    const char *name;
    json_t *description;
    json_object_foreach (query->met_kinds, name, description) {
        if (!jp_kind_find(name))
            list_append(&valid, name);
    }
    return refuse(search, "kind", query->kind, &valid);
}

static int check_key(struct search *search, const char *key)
{
    json_t *met = search->query->met_keys;
    if (filter_key_is_declared(key) || filter_key_is_internal(key))
        return 0;
    const int result = search_data(search, key, met);
    if (result != 0 || json_object_get(met, key))
        return result;
    JP_AUTO_BUFFER struct jp_buffer valid = {0};
    filter_keys_list(&valid);
    const char *name;
    json_t *value;
    json_object_foreach (met, name, value) {
        if (!filter_key_is_declared(name) && !filter_key_is_internal(name))
            list_append(&valid, name);
    }
    return refuse(search, "key", key, &valid);
}

static int check_filters(struct search *search, const struct selection *selection)
{
    int result = 0;
    for (size_t i = 0; i < selection->filter_count && result == 0; i++)
        result = check_key(search, selection->filters[i].key);
    return result;
}

int names_check(const struct query *query, struct source *source, struct jp_error *error)
{
    /* Any other query takes no kind, and has had its keys checked as they were parsed. */
    if (!query_type_reads_samples(query->type))
        return 0;
    struct search search = start_search(query, source, error);
    int result = check_kind(&search);
    if (result == 0)
        result = check_filters(&search, &query->stacks.selection);
    if (result == 0)
        result = check_filters(&search, &query->baseline);
    if (result == 0 && query->stacks.by)
        result = check_key(&search, query->stacks.by);
    return result;
}

bool names_is_failure(const char *text)
{
    static const char *const prefixes[] = {"unknown kind \"", "unknown key \"", NAMES_WRONG_KIND};
    for (size_t i = 0; i < JP_COUNT(prefixes); i++) {
        if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

int names_find_unit(const struct query *query, struct source *source, const char **out,
                    struct jp_error *error)
{
    struct search search = start_search(query, source, error);
    const int result = check_kind(&search);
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
