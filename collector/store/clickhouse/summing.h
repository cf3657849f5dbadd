/* The state of one query for stacks, and the parts of SQL that its statements share. */
#pragma once

#include "jvmpulse/intern.h"
#include "select.h"

#define ID_BYTES sizeof(uint64_t)
#define CAPPED_SUM(column) "toUInt64(least(sum(toUInt128(" column ")), 9223372036854775807))"

struct frame {
    uint64_t id;
    uint32_t content; /* A number in `contents`, plus 1. */
    uint32_t in_tree;
};

struct summing {
    const struct clickhouse_reader *reader;
    const struct stack_query *query;
    struct jp_call_tree *tree;

    /*
     * What the first statement saw. Later ones keep to it: a record that arrived since may need
     * dictionary entries that they have not read.
     */
    struct jp_buffer writers;
    struct jp_buffer arrivals;
    struct jp_buffer scopes;
    int64_t first_hour;
    int64_t last_hour;
    bool has_undecoded;

    struct jp_intern frames;
    struct jp_intern contents;

    /* Stacks come nearly sorted, so most of each is the same as in the one before. */
    uint32_t base;
    struct jp_buffer path;
    struct jp_buffer nodes;

    struct jp_buffer cut_nodes; /* Where stacks were cut because they seemed narrow. */
};

static inline struct select summing_select(const struct summing *summing)
{
    return (struct select){.reader = summing->reader, .selection = &summing->query->selection};
}

/* The condition for the rows of `records` that count. */
void summing_put_profiles(struct select *select);
/* A subquery with the columns `id` and `content`, for the frames or else the stacks. */
void summing_put_dictionary(struct select *select, const struct summing *summing, bool frames);
/*
 * A subquery with a row for each selected label set. `roots` names the frames above its stacks,
 * each with a NUL; `ids` and `amounts` are arrays.
 */
void summing_put_label_sets(struct select *select, const struct summing *summing);
/*
 * A subquery with `roots`, `total`, `stack` and `path` for each distinct stack. With a `step` above
 * 1 it is a sample, which takes a stack with the chance total / step.
 */
void summing_put_stacks(struct select *select, const struct summing *summing, uint64_t step);
