/* What some of a Spark application's executors asked for and used. An unknown figure is NAN. */
#pragma once

#include "query/size/members.h"

/* The task that stands out most from its stage in some respect. */
struct outlier {
    double total; /* Of all tasks that stand out in that way; 0 if none does. */
    double share; /* This one's part of that. */
    int64_t stage;
    int64_t index;
    double own;    /* Its time in milliseconds, or its spill in bytes. */
    double others; /* Its siblings' median time, or their spill together. */
};

struct usage {
    struct request asked; /* Where the executors differ, a figure is unknown. */
    bool is_local;
    bool is_dynamic;

    /* Numbers of executors. */
    double count;
    double peak_count;   /* At one time. */
    double worked_count; /* Those that ran a task. */

    /* Milliseconds, summed over the executors but for the first. */
    double longest_up;
    double up;
    double idle;
    double asked_core;
    double task;
    double jvm_cpu;
    double python_cpu;
    double cpu_wait;   /* The JVMs' threads had no core. It is counted from the JVMs' start. */
    double ended_task; /* Of the attempts that have ended, as Spark counts it. */

    double peak_tasks;       /* On one executor. */
    double most_tasks_total; /* No more ran at one time on all of them together. */
    double gc_share;
    struct outlier straggler; /* Its `total` is the idle time that stragglers explain. */

    /* Bytes. The peaks are those of one executor. */
    double peak_heap;
    double peak_heap_after_gc;
    double peak_live; /* At most. Unknown unless it is known of each executor. */
    double peak_rss;
    double peak_children;
    double peak_container;
    double peak_outside_heap; /* Likewise. */
    double peak_execution;    /* Of one task. */
    double unspilled_task;    /* What a task of the stage that spilled most would have held. */
    double read;
    double spill;
    struct outlier spiller;

    /* Numbers of executors. */
    double heap_errors;  /* They had an OutOfMemoryError for want of heap. */
    double other_errors; /* They had another, as for direct buffers. */
    double limit_kills;  /* They vanished at their container's limit. */
    double lost;         /* They ended, for any cause, while tasks ran. */
};

/* Of the counted members, or of those among them with this request. Returns 0 or -ENOMEM. */
int usage_sum(const struct members *members, const struct request *only, struct usage *out);
