/* Queries that a collector answers. */
#pragma once

#include "query/query.h"

bool is_url(const char *source);

/* Streams the reply to `out`, and prints its notice on stderr. Returns 0 or a negative errno. */
int remote_query(const char *base_url, const char *command,
                 const struct query_parameter *parameters, size_t count, FILE *out,
                 struct jp_error *error);
