/* The stacks and stacks-json formats: each process's heaviest stacks. */
#pragma once

#include "query/request.h"

/* The profile is split by process. Returns 0 or a negative errno. */
int print_frequent_stacks(const struct query *query, struct source *source,
                          const struct merged_profile *profile, FILE *out, struct jp_error *error);
