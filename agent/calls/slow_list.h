/*
 * The slowest calls of the open window: SLOW_OVERALL of them whatever their names, and
 * SLOW_PER_NAME for each endpoint and method as far as there is room.
 */
#pragma once

#include "calls/ended_call.h"
#include "jvm/threads.h"

/* JvmpulseProbe.java knows this one. */
#define SLOW_LEAST_NS 1000000
#define SLOW_OVERALL 50
#define SLOW_PER_NAME 3
#define SLOW_MAX 100

struct slow_call {
    struct ended_call call;
    struct trace_id trace;
    char thread[THREAD_NAME_SIZE];
};

struct slow_list {
    struct slow_call calls[SLOW_MAX]; /* Slowest first. */
    size_t count;
    int64_t longest_omitted_ns; /* Among those of SLOW_LEAST_NS or more; or 0. */
};

/* Any thread. It takes no lock, and turns away all but a few calls of a window. */
bool slow_list_wants(const struct ended_call *call);
void slow_list_add(const struct slow_call *call);

/* Empties the list into `out`. */
void slow_list_take(struct slow_list *out);
