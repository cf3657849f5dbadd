/* The processes query: the JVMs that have reported, by service and then by their first report. */
#pragma once

#include "query/query.h"

enum processes_view {
    PROCESSES_BRIEF,
    PROCESSES_WHOLE, /* Each has its `encoded` summary too. */
};

/* In bytes. `used` is negative and `limit` is 0 where they are not known. */
struct memory_use {
    double used;
    double limit;
};

struct listed_process {
    json_t *brief;   /* See process_summary_brief(). It has "status" too. */
    char *encoded;   /* The whole summary as JSON text, which is a fraction of its parsed size. */
    bool sent_final; /* Its latest AgentStatus says that no more will come. */
    bool vanished;
    struct memory_use last_heap;
    struct memory_use last_rss;
};

struct processes {
    struct listed_process *items;
    size_t count;
};

/* These take a struct processes. */
int processes_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void processes_free(void *result);
