/*
 * The kinds and label keys that a request names. A newer agent may send some that this version does
 * not declare, so only the data tells a new name from a mistyped one. A store is searched before
 * the query's own scan, and only for a short time. Files can be read only once, so they are asked
 * after that scan what it met. Either way, a name is refused before any byte of the result.
 */
#pragma once

#include "query/query.h"

/*
 * The unit of the values that the query has read: the kind's own, "samples", or "count" where it is
 * unknown. The text lives as long as the query. Fails as names_check() does for the kind.
 */
int names_find_unit(const struct query *query, struct source *source, const char **out,
                    struct jp_error *error);

/*
 * Fails with -EINVAL, and the valid choices, if a kind or key of the query is neither declared nor
 * found in the data. Without a source, only those that the query has met so far count as in the
 * data.
 */
int names_check(const struct query *query, struct source *source, struct jp_error *error);

/* Starts the text of a failure for a kind that the data has, and that the query cannot use. */
#define NAMES_WRONG_KIND "wrong kind \""

/* Whether this is the text of either failure, from this process or from a collector. */
bool names_is_failure(const char *text);
