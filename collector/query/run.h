/* Running a query, and the notice that says what it skipped or why it found nothing. */
#pragma once

#include "query/query.h"

/*
 * Sets query->result, once. Returns 0, -E2BIG past a limit, -EINVAL for a mistyped kind or key, or
 * another negative errno.
 */
int query_run(struct query *query, struct source *source, struct jp_error *error);
/* Writes that result in the query's format, within its time limit. Returns as query_run() does. */
int query_write(struct query *query, FILE *out, struct jp_error *error);
/* Does both, and sets the notice. */
int query_answer(struct query *query, struct source *source, FILE *out, struct jp_error *error);

/* That notice, in a line of ASCII; or NULL. */
const char *query_notice(const struct query *query);
/* What the result lacks, written to `text`; or NULL. Any thread may ask once the result has begun.
 */
const char *query_remarks(const struct query *query, struct jp_error *text);
/* The reply header that carries the notice. */
#define QUERY_NOTICE_HEADER "Jvmpulse-Notice"
