/* The profile and diff queries: a selection's stacks, merged into one tree. */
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

int profile_prepare(struct query *query, struct jp_error *error);
/* These take a struct profile. */
int profile_run(struct query *query, struct source *source, void *result, struct jp_error *error);
int diff_run(struct query *query, struct source *source, void *result, struct jp_error *error);
void profile_free(void *result);

struct weights profile_weights(const struct profile *profile, uint32_t node);
/* Scales a baseline's weight as --scale asks. Rounds down, so children fit parents. */
uint64_t profile_scale(const struct profile *profile, uint64_t base_weight);
/* The number of JP_PRUNED_FRAME, or UINT32_MAX if nothing was pruned. */
uint32_t profile_pruned_frame(const struct profile *profile);
/* For each frame, whether its name contains `search` in any letter case. The caller frees it. */
bool *find_matches(const struct profile *profile, const char *search);
