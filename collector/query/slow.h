/* The slow query: the slowest single requests and timed calls, with their stacks. */
#pragma once

#include "query/query.h"
#include "rollup/slow_calls.h"

#define SLOW_MAX_CALLS 1000

enum slow_view {
    SLOW_TO_READ,
    SLOW_TO_PROCESS, /* More calls, and whole stacks, unless the flags say otherwise. */
};

struct slow {
    struct slow_calls list;
    uint32_t depth; /* The innermost frames to show; 0 for all. */
};

int slow_prepare(struct query *query, struct jp_error *error);
/* These take a struct slow. */
int slow_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void slow_free(void *result);
int slow_explain_empty(struct query *query, struct source *source, struct jp_error *error);
