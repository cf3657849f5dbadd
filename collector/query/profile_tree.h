/* The result of the profile and diff queries, and how their flags narrow its tree. */
#pragma once

#include "jvmpulse/model/call_tree.h"
#include "query/sums.h"

struct methods;

/* Of a node or a frame. The baseline's are not scaled. */
struct weights {
    uint64_t self;
    uint64_t total;
    uint64_t base_self;
    uint64_t base_total;
};

struct profile {
    struct jp_call_tree tree; /* Linked. */
    uint32_t focus;           /* The node that --focus names. It may have no weight. */
    uint64_t whole;           /* The selection's total, before --focus and --search. */
    const char *kind;         /* NULL for several, or for a collapsed file with no --kind. */
    const char *unit;         /* See names_find_unit(). */

    /* Of a diff, for each node; else NULL. The tree's own values then only link and trim it. */
    struct weights *compared;
    uint64_t base_whole;
    enum scaling scaling;
    uint64_t measure; /* The baseline is scaled by this over the next, unless either is 0. */
    uint64_t base_measure;

    struct cuts cuts; /* Their bound is 0 unless pruned rollups were read. */
    struct cuts base_cuts;

    bool grouped;       /* The root's children are the values of --by. */
    bool marks_trimmed; /* --min-width was given, so readers want to know what each node lost. */
    bool shows_lines;
    const char *search; /* NULL for every frame. */
    enum frame_order order;
    uint32_t limit; /* Of the frames or stacks to list; 0 for none. */

    int64_t start_millis; /* Both 0 where the time is unknown. */
    int64_t end_millis;
    json_t *processes; /* Of an export: an array with the service and host of each. */
    json_t *kinds;     /* Of VIEW_REPORT: the rows of the kinds query. */
    json_t *summaries; /* Of VIEW_TOP_STACKS: each process's, by the name of its root frame. */
    /* Borrowed. A caller may add them for a report to show. */
    const struct methods *methods;
    const struct methods *endpoints;
};

/* Takes a struct profile. */
void profile_free(void *result);

struct weights profile_weights(const struct profile *profile, uint32_t node);
/* Scales a baseline's weight as --scale asks. Rounds down, so children fit parents. */
uint64_t profile_scale(const struct profile *profile, uint64_t base_weight);
/* The number of JP_PRUNED_FRAME, or UINT32_MAX if nothing was pruned. */
uint32_t profile_pruned_frame(const struct profile *profile);

/* Applies --reverse, --focus and --search to a tree that has been summed, and is not linked. */
int profile_shape(const struct query *query, struct profile *out, struct jp_error *error);
/* Sets query->found, and the notice if it was --focus or --search that left nothing. */
void profile_check_found(struct query *query, const struct profile *profile);
/* Drops the nodes that are too light for the view, from a tree that is linked. */
void profile_trim(const struct query *query, struct profile *profile);
/* For each frame, whether its name contains `search` in any letter case. The caller frees it. */
bool *find_matches(const struct profile *profile, const char *search);
