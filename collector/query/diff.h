/* The diff query: a baseline's stacks, scaled and laid over the selection's. */
#pragma once

#include "query/profile.h"

/* Takes a struct profile. */
int diff_run(struct query *query, struct source *source, void *result, struct jp_error *error);
