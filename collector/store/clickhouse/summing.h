/* The state of one query for stacks, and the parts of SQL that its statements share. */
#pragma once

#include "dictionary.h"
#include "jvmpulse/call_tree.h"
#include "select.h"

#define ID_BYTES sizeof(uint64_t)
#define CAPPED_SUM(column) "toUInt64(least(sum(toUInt128(" column ")), 9223372036854775807))"
/* The dictionary lacks an entry, as on a replica that is behind. */
#define SUMMING_GAP (-ENODATA)
/* Stems cannot give the answer. */
#define SUMMING_NEEDS_STACKS (-ESTALE)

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
    bool may_overflow; /* A plain sum of weights or counts could. */
    const char *only;  /* NULL, or a further condition for the rows that statements read. */
    bool only_without_outline;

    struct jp_intern frames;
    struct jp_intern contents;

    /* Stacks come nearly sorted, so most of each is the same as in the one before. */
    uint32_t base;
    struct jp_buffer path;
    struct jp_buffer nodes;
};

static inline struct select summing_select(const struct summing *summing)
{
    return (struct select){.reader = summing->reader, .selection = &summing->query->selection};
}

/* Adds to a list for SQL. */
void summing_list(struct jp_buffer *list, uint64_t number);

/* The condition for the rows of `records` that count. */
void summing_put_seen(struct select *select, const struct summing *summing);
/* A subquery with the columns `id` and `content`. */
void summing_put_dictionary(struct select *select, const struct summing *summing,
                            enum dictionary_sort sort);
/*
 * A subquery with a row for each selected label set, or for each record if labels do not matter.
 * `roots` names the frames above its stacks, each with a NUL; `amounts` is an array, and so is
 * `ids`, from the column `stacks` or `stems`.
 */
void summing_put_label_sets(struct select *select, const struct summing *summing, const char *ids);
/* A subquery with `roots`, `total`, `stack` and `path` for each distinct stack. */
void summing_put_stacks(struct select *select, const struct summing *summing);

/* Fetches the rows of summing_put_seen(), and adds them to the tree. */
int summing_decode(const struct summing *summing, struct jp_error *error);
