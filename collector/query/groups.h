/* The groups query: processes counted by the value of a key. */
#pragma once

#include "jvmpulse/intern.h"
#include "query/listing.h"

/* A value of `by` beside the keys of processes: the appId, or the service where there is none. */
#define GROUP_BY_APPLICATION "application"

/* The names that `--sort` takes for groups, and then a NULL. */
extern const char *const group_order_names[];

struct process_counts {
    size_t processes;
    size_t by_status[PROCESS_STATUSES];
    size_t with_warnings;
    double live_cores;
    int64_t first_millis; /* These two mean nothing without a process. */
    int64_t last_millis;
};

struct group {
    const char *value;
    struct process_counts counts;
    struct shortlist newest; /* Of one process. */
    struct shortlist members;
};

struct groups {
    const struct group *items; /* The page that was asked for. */
    size_t count;
    bool has_members;
    struct process_counts total;
    /* The distinct ones in all groups. `all` holds a struct group for each of `values`. */
    struct jp_intern values;
    struct jp_intern services;
    struct jp_intern applications;
    struct jp_buffer all;
};

/* These take a struct groups. */
int groups_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void groups_free(void *result);
