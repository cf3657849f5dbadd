/*
 * Selecting the samples of requests and timed calls. A query that names a duration or a call reads
 * the profiles by duration in place of the plain ones. A sample is in those once for its request
 * and once for each timed method around it, so every such selection gets a filter on `call`.
 */
#pragma once

#include "query/query.h"

extern const struct query_flag flag_slower_than, flag_faster_than;

/* Part of the prepare() of a query that reads profiles, or takes these flags. */
int calls_prepare(struct query *query, struct jp_error *error);
/* Fails if the query selects calls, for a kind that is a level. */
int calls_refuse_level(const struct query *query, struct jp_error *error);

/* Appends the filters on samples and the bounds on durations, each after a space. */
void calls_put_filters(const struct query *query, struct jp_buffer *out);
/* Adds to a list of remarks what a reader must know of a result that was selected by calls. */
void calls_remark(const struct query *query, struct jp_buffer *remarks);

/* Sets query->notice if the query met no sample of the sort of call that it asks for. */
int calls_explain_empty(struct query *query, struct source *source, struct jp_error *error);
/* Sets query->notice to `finding`, and to what the selected agents' status tells of the cause. */
int calls_explain_no_request(struct query *query, struct source *source, const char *finding,
                             struct jp_error *error);
