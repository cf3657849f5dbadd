/* The profile query: a selection's stacks, merged into one tree. */
#pragma once

#include "query/profile_tree.h"

int profile_prepare(struct query *query, struct jp_error *error);
/* Takes a struct profile. */
int profile_run(struct query *query, struct source *source, void *result, struct jp_error *error);
/* Fills in everything beside the tree. */
int profile_describe(struct query *query, struct source *source, struct profile *profile,
                     struct jp_error *error);
