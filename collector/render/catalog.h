/* Every query. The command line and the HTTP server know only this list. */
#pragma once

#include "query/query.h"

/* In the order of the help. NAME stands for the struct query_type NAME_query. */
// clang-format off
#define EACH_QUERY(X) \
    X(processes) \
    X(profile) \
    X(diff) \
    X(growth) \
    X(timeline) \
    X(kinds) \
    X(labels) \
    X(application) \
    X(size) \
    X(methods) \
    X(endpoints) \
    X(slow) \
    X(deadlocks) \
    X(records) \
    X(groups)
// clang-format on

#define QUERY_INDEX(name) QUERY_INDEX_##name,
enum {
    EACH_QUERY(QUERY_INDEX) QUERY_COUNT
};

/* Ends with a NULL. */
extern const struct query_type *const query_catalog[QUERY_COUNT + 1];
