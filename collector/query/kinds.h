/* The kinds query: the declared kinds of profile, and any others that occur in a selection. */
#pragma once

#include "query/query.h"

struct kinds {
    /* An object for each kind, as docs/cli.md describes it. The declared kinds come first. */
    json_t *rows;
};

/* These take a struct kinds. */
int kinds_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void kinds_free(void *result);

/* The rows of the declared kinds alone, which need no source. NULL without memory. */
json_t *kinds_declared(void);
/* The rows of a selection, after any scan of it: see source->kinds(). The caller frees `*rows`. */
int kinds_list(const struct selection *selection, struct source *source, json_t **rows,
               struct jp_error *error);
