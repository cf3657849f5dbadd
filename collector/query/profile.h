/* The steps that the profile and diff commands share, once their tree is linked. */
#pragma once

#include "query/shape.h"

/* Sets query->found, and the notice if it was --focus or --search that left nothing. */
void profile_check_found(struct query *query, const struct shaped_tree *shaped);
/* Applies --focus, --trim and --min-width, as far as the query's format takes them. */
void profile_trim(const struct query *query, struct jp_call_tree *tree, uint32_t focus);
/* Writes the query's format. `comparison` is NULL except in a diff. */
int profile_print(const struct query *query, struct source *source,
                  const struct shaped_tree *shaped, const struct comparison *comparison, FILE *out,
                  struct jp_error *error);
