/* The growth query: where a level has gained over the range, by allocating site. */
#pragma once

#include "query/gains.h"
#include "query/query.h"
#include "query/sites.h"

#define GROWTH_STACKS 5

/* Sets the defaults of --limit and --depth. */
enum growth_view {
    GROWTH_TO_READ,
    GROWTH_TO_PROCESS,
};

struct growth_stack {
    uint32_t leaf;
    struct gain gain;
};

struct growth_site {
    struct site site; /* It has a caller only where its other callers would hide the growth. */
    bool is_rest;     /* It is those other callers. */
    struct group_gain gain;
    struct trend trend;
    uint32_t stack_count;
    struct growth_stack stacks[GROWTH_STACKS]; /* Those that gained most. */
    uint32_t stacks_listed;
};

struct growth {
    const char *kind;
    const char *unit;
    uint32_t depth; /* The innermost frames to show, beyond which the site still is; 0 for all. */
    struct jp_call_tree tree;
    struct levels levels;

    int64_t first_millis; /* Both 0 if no process could be measured. */
    int64_t last_millis;
    uint32_t processes; /* Those that could. */
    size_t profiles;
    struct group_gain total;
    struct trend trend;

    struct growth_site *sites; /* Ranked. */
    uint32_t site_count;
    uint32_t sites_omitted; /* By --limit. */
};

int growth_prepare(struct query *query, struct jp_error *error);
/* These take a struct growth. */
int growth_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void growth_free(void *result);
