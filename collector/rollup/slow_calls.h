/*
 * A bounded list of the slowest calls in SlowCalls records. The slow query makes one, and so does a
 * rollup, whose content is again a SlowCalls record. There each call also has its processUuid and
 * service, and `omittedNanos` stands beside `longestOmittedNanos`; see struct slow_list.
 */
#pragma once

#include "jvmpulse/formats/record.h"

#define SLOW_CALLS_TYPE "SlowCalls"

struct query_limits;

/* Set the fields up to `limits`, and leave the rest as zeros. */
struct slow_list {
    size_t slowest;      /* It keeps this many, */
    size_t of_each_name; /* and the slowest of each endpoint and method, */
    size_t most;         /* up to this many in all. */
    bool (*wants)(void *context, const json_t *call); /* Optional. */
    void *context;
    struct query_limits *limits; /* Optional. Charged for the records that the list holds. */

    struct jp_buffer entries;
    /*
     * No call that is missing took longer than its name's value here, or than that of "". A name is
     * `call=` and a timed method, or `endpoint=` and that of a request.
     */
    json_t *omitted;
};

struct slow_stack {
    uint32_t call; /* Its index. */
    struct jp_sample sample;
};

/* Starts as zeros. */
struct slow_calls {
    json_t *calls;           /* Slowest first. Each has its processUuid and service. */
    struct jp_block block;   /* Without lines. Its labels are slowCall, state and peer. */
    struct jp_buffer stacks; /* Of struct slow_stack: by call, and then heaviest first. */
};

/* These return 0, -ENOMEM or -E2BIG. `record` is a rollup's, or a raw record's JSON. */
int slow_list_add(struct slow_list *list, json_t *record, bool is_rollup);
int slow_list_finish(struct slow_list *list, struct slow_calls *out);
/* Finishes the list, and sets `out` to a new record for a rollup. */
int slow_list_to_record(struct slow_list *list, json_t **out);

void slow_list_free(struct slow_list *list);
void slow_calls_free(struct slow_calls *calls);
