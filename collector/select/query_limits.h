/* What one query may spend. docs/collector.md states these limits to users. */
#pragma once

#include "jvmpulse/formats/record.h"

#include <stdatomic.h>
#include <stdio.h>

#define QUERY_MAX_NODES 16000000
#define QUERY_MAX_ROWS 1000000
/* Of names, histograms, summaries and records that a query keeps until its end. */
#define QUERY_MAX_HELD_BYTES ((size_t)1 << 30)
#define QUERY_MAX_NAME_BYTES ((size_t)128 << 20)
#define QUERY_DEFAULT_MILLIS INT64_C(60000)
/* The most that a collector allows, and the default for files. */
#define QUERY_LONG_MILLIS INT64_C(600000)

struct jp_call_tree;

struct query_limits {
    int64_t allowed_millis; /* Of CPU time, on the thread that runs the query; 0 for no limit. */
    int64_t started_millis;
    uint32_t steps;
    size_t held_bytes;
    atomic_size_t skipped; /* Profiles in a newer encoding. Read while the reply streams. */
    atomic_bool abandoned; /* Set by another thread, once nobody waits for the result. */
    bool exceeded;
    struct jp_error cause; /* Names the limit, once one is exceeded. */
};

void query_limits_start(struct query_limits *limits);

/* Each returns 0, or -E2BIG once any limit is exceeded or the query is abandoned. */
int query_limits_check_time(struct query_limits *limits);
/* For each of many short steps, such as those of building a tree: they read the clock seldom. */
int query_limits_check_step(struct query_limits *limits);
int query_limits_check_tree(struct query_limits *limits, const struct jp_call_tree *tree);
int query_limits_check_rows(struct query_limits *limits, size_t rows);
int query_limits_hold(struct query_limits *limits, size_t bytes);

/*
 * Whether this Profile record has an encoding that a newer version wrote. It is then counted, as
 * are those that a rollup's record says in this field that it lacks.
 */
#define QUERY_SKIPPED_FIELD "skipped"
bool query_limits_skips(struct query_limits *limits, const struct jp_record *record);

/* Passes writes on to `out`, and fails once the time is up. Closing it leaves `out` open. */
struct limited_output {
    struct query_limits *limits;
    FILE *out;
};
FILE *query_limits_open_output(struct limited_output *output);
