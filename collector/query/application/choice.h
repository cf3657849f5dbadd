/* Which application a query is about: of those that its selection has, the one that reported last.
 */
#pragma once

#include "query/application/gathering.h"

/* Starts as zeros, and must not move. */
struct application_choice {
    /* The appId, service and lastMillis of each in the selection. The first is the chosen one. */
    json_t *applications;
    /* The query's selection, narrowed to that application, which `filters` do. */
    struct selection selection;
    struct filter filters[APPLICATION_MAX_FILTERS];
    struct source *source;      /* If it reads once, only its processes can still be read. */
    struct gathering gathering; /* It may have other applications too. */
};

/*
 * An application counts if the selection has a sample of one of its stages or operators, or a
 * record of one of its stages. If the source reads once, `listener` is the caller's only chance to
 * see other records; otherwise it is not called.
 *
 * `base` may be NULL. Otherwise it gets the application that the query's baseline selects.
 * Returns 0, also if there is no application, or a negative errno. Either way, free both.
 */
int application_choose(struct query *query, struct source *source, struct scan_listener listener,
                       struct application_choice *out, struct application_choice *base,
                       struct jp_error *error);
void application_choice_free(struct application_choice *choice);

/* NULL if the selection has no application. */
static inline const json_t *application_chosen(const struct application_choice *choice)
{
    return json_array_get(choice->applications, 0);
}

/* The chosen application's processes and records of any time, whatever else the query selects. */
struct selection application_whole(const struct application_choice *choice);

/* Values of one key are alternatives, so to narrow a selection to one, the others must first go. */
struct selection selection_without(const struct selection *selection, const char *key,
                                   struct filter filters[APPLICATION_MAX_FILTERS]);
