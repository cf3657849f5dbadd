/* What the query engine reads from. Files and each store engine implement it. */
#pragma once

#include "jvmpulse/formats/record.h"
#include "select/process_row.h"
#include "select/rollup_store.h"

#include <stdbool.h>

struct query_limits;
struct jp_buffer;
struct jp_call_tree;

enum filter_test {
    FILTER_EQUALS,
    FILTER_AT_LEAST, /* These two compare a duration with `nanos`. */
    FILTER_BELOW,
};

/*
 * Filters with different keys must all hold; of those with one key, any may. An empty value
 * matches where the key is absent. Each filter that excludes must hold, whatever its key.
 */
struct filter {
    const char *key;
    const char *value;
    bool per_sample; /* The key labels samples (thread, state, ...), not processes. */
    bool excludes;   /* KEY!=VALUE */
    bool is_implied; /* It follows from other flags than --where. */
    enum filter_test test;
    int64_t nanos;
};

/* Profiles by duration repeat the samples of the plain ones, so no sum may have both. */
enum profile_family {
    PROFILES_ALL,
    PROFILES_PLAIN,
    PROFILES_OF_CALLS,
};

/* Which sorts of call had a sample, whether or not it passed the filters. */
struct met_calls {
    bool requests;
    bool timed;
};

enum resolution {
    RESOLUTION_FINEST, /* Raw records, and rollups where a store no longer has those. */
    RESOLUTION_EXACT,  /* Raw records alone. */
    RESOLUTION_AUTO,   /* Rollups, unless raw records are few or only they can answer. */
};

struct selection {
    const char *type; /* NULL for every type. */
    const char *kind; /* Of Profile records; NULL for every kind. K stands for calls.K too. */
    enum profile_family profiles;
    /* Holds start_millis in [from, to). INT64_MIN and INT64_MAX stand for no bound. */
    int64_t from_millis;
    int64_t to_millis;
    const struct filter *filters;
    size_t filter_count;
    bool with_agent; /* The visitor reads the key `agent`, so records come with their version. */
    enum resolution resolution;
    struct query_limits *limits; /* Of the query that reads the selection. */
    struct met_calls *met_calls; /* Optional. Set as label sets are tested. */
};

enum thread_states {
    STATES_ALL,
    STATES_ON_CPU,  /* The state label is RUNNABLE. */
    STATES_OFF_CPU, /* It is anything else. */
    STATES_BUSY,    /* It is RUNNABLE or BLOCKED. */
};

struct stack_query {
    struct selection selection;
    enum thread_states states;
    const char *by; /* A filter key whose value becomes the root frame, or NULL. */
    /*
     * NULL, or filter keys up to a NULL. Stacks are then left out: in their place a sample has one
     * frame for each key, whose name is the key's value, or empty where it has none. With `depth`,
     * which only stacks_add_record() takes here, the innermost frames follow those.
     */
    const char *const *sum_by;
    uint32_t depth; /* The innermost frames to keep; 0 for all. */
    bool lines;     /* Frames carry their line. */
    bool by_kind; /* Above all else, a root frame for each kind, and for wall on and off the CPU. */
    bool use_samples; /* Sum observations instead of weights. */
    /*
     * A hint; 0 asks for the whole tree. The tree starts with this many nodes, and only they and
     * their children need true totals. So a stack may end at its first node that is not among them,
     * unless it passes through the node `whole_below`.
     */
    uint32_t known_nodes;
    uint32_t whole_below;
};

/* A visitor borrows its argument. A result other than 0 ends the scan, which returns it. */
typedef int (*record_visitor)(void *context, const struct jp_record *record);
typedef int (*process_visitor)(void *context, const struct process_row *row);
typedef int (*summary_visitor)(void *context, json_t *summary);

/*
 * Embed this in the implementation's own struct. Operations return 0 or a negative errno, and
 * describe their own failures in `error`. Queries read records through rollup/reading.h.
 */
struct source {
    /* Visits each selected process once, in any order, by selection_visit_process(). */
    int (*processes)(struct source *source, const struct selection *selection,
                     process_visitor visit, void *context, struct jp_error *error);
    /*
     * Visits, in any order, the whole summaries (see process_summary_add()) of those of these
     * processes that it has. `uuids` is an array of a few hundred, which processes() has listed.
     */
    int (*summaries)(struct source *source, const json_t *uuids, summary_visitor visit,
                     void *context, struct jp_error *error);
    /* Visits each selected record once, each process's oldest first, by selection_visit(). */
    int (*records)(struct source *source, const struct selection *selection, record_visitor visit,
                   void *context, struct jp_error *error);
    /*
     * Like records(), but in any order, and a Profile may come without its stacks: with
     * one sample for each label set, which holds its totals.
     */
    int (*outlines)(struct source *source, const struct selection *selection, record_visitor visit,
                    void *context, struct jp_error *error);
    /*
     * For files alone, which may hold collapsed stacks. Applies the whole query and adds the result
     * to `tree`. Of a level, only each process's latest record in the selection counts.
     */
    int (*stacks)(struct source *source, const struct stack_query *query, struct jp_call_tree *tree,
                  struct jp_error *error);
    /*
     * Adds to the object `kinds` the name of each kind among the selected profiles, with the value
     * {"unit": TEXT, "level": BOOLEAN}. It reads about one record for each kind.
     *
     * If the source `reads_once`, ask this and label_keys() after the query's own scan. They then
     * tell what that scan met: in all profiles for a selection of everything, else in its own.
     */
    int (*kinds)(struct source *source, const struct selection *selection, json_t *kinds,
                 struct jp_error *error);
    /*
     * Optional. Adds to the object `keys` each key that labels a sample of the selected profiles.
     * It may stop once it has met `wanted`, so it reads all of them only if that key does not
     * occur. It may add keys of other profiles too.
     */
    int (*label_keys)(struct source *source, const struct selection *selection, const char *wanted,
                      json_t *keys, struct jp_error *error);
    /*
     * For a store that seals. While it is frozen, all reads see one moment, so that no record slips
     * from raw into a rollup between two of them. Do not wait for a client meanwhile.
     */
    void (*freeze)(struct source *source, bool frozen);
    const struct rollup_store *rollups; /* NULL for files. */
    bool reads_once;                    /* As files do, which may be pipes. */
    /* Set by stacks() if its values came without a unit, as those of a collapsed file do. */
    bool unit_unknown;
};

/*
 * Visits the processes, of any time, for which `key` has one of the values that are the keys of the
 * object `values`. It may visit others too.
 */
int source_find_processes(struct source *source, const char *key, json_t *values,
                          struct query_limits *limits, process_visitor visit, void *context,
                          struct jp_error *error);

/* For kinds() and label_keys(). Each returns 0 or -ENOMEM; the last two are record visitors. */
int source_add_kind(json_t *kinds, const struct jp_kind *kind);
int source_note_kind(void *kinds, const struct jp_record *record);
int source_note_label_keys(void *keys, const struct jp_record *record);
