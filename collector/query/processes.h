/* The processes query: the JVMs that have reported, by default by service and first report. */
#pragma once

#include "query/listing.h"

struct processes {
    const struct listed_process *items; /* The page that was asked for. */
    size_t count;
    bool is_brief;
    struct shortlist list;
    struct source *source;
    struct query_limits *limits;
};

/* These take a struct processes. */
int processes_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void processes_free(void *result);
/* The `explain_empty` of a query that uses listing_scan(). */
int processes_explain_empty(struct query *query, struct source *source, struct jp_error *error);

typedef int (*whole_visitor)(void *context, const char *json);
/* Reads the listed processes' whole summaries, a few at a time, and visits them in order. */
int processes_read_whole(const struct processes *processes, whole_visitor visit, void *context,
                         struct jp_error *error);
