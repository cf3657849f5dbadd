/* Gathers, for each process, what its records tell of its size. An unknown figure is NAN. */
#pragma once

#include "jvmpulse/intern.h"
#include "query/query.h"
#include "rollup/spark_tasks.h"

/* What one executor asked for. */
struct request {
    double cores;
    double task_cpus;
    double heap_bytes;
    double overhead_bytes;
    double off_heap_bytes;
    double python_bytes;
    double container_bytes;
};

/* All that is known of one process. */
struct member {
    json_t *identity; /* Its role and executor. */
    json_t *request;  /* Its latest SparkExecutor, or NULL. */
    json_t *slots;    /* The statistics of those records, as a rollup has them. */
    json_t *memory;   /* The same of its CpuAndMemory. */
    int64_t first_millis;
    int64_t last_millis;
    int64_t tasks_millis;   /* The end of the latest window that has a SparkTasks. */
    int64_t running_millis; /* Of the latest that ended with a task running. */
    double heap_after_gc;
    double collections;
    double pause_millis;
    bool has_concurrent_gc;
    bool has_heap_error;
    bool has_other_error;

    /* For the caller to set. */
    double python_nanos;
    bool is_counted;
    bool is_indexed; /* The index of processes has it under this application. */
    bool has_past;   /* Its JVM ran before its first selected record, which its counters include. */
    bool is_killed_at_limit;
    bool is_lost;
};

/* The tasks of one stage; or those of a member whose stages a rollup has left out. */
struct stage_tasks {
    int64_t key;   /* The stage's id, or else -1 less the member's index. */
    size_t member; /* The index of one that ran it. They all have the same resource profile. */
    struct spark_tasks sum;
};

/* Of one application. */
struct members {
    struct query_limits *limits;
    struct jp_buffer items;  /* Of struct member. */
    json_t *places;          /* Their indexes. */
    struct jp_intern stages; /* Of struct stage_tasks. */
};

void members_init(struct members *members, struct query_limits *limits);
/* Ends with a NULL. */
extern const char *const member_record_types[];
/* A record_visitor, with a struct members. It takes those types in any order, raw or rolled up. */
int members_add(void *context, const struct jp_record *record);
void members_free(struct members *members);

/* NULL if it has none. */
struct member *members_find(const struct members *members, const char *uuid);
/* Notes an OutOfMemoryError with this message, which may be NULL. */
void member_note_error(struct member *member, const char *message);
struct request member_request(const struct member *member);
bool requests_are_equal(const struct request *one, const struct request *other);

/* A field that is a number, and not negative. */
double known_number(const json_t *object, const char *key);
