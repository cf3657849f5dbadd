/* The forms that a merged profile is written in. Each returns 0 or -ENOMEM. */
#pragma once

#include "jvmpulse/call_tree.h"

#include <stdio.h>

enum frame_order {
    ORDER_SELF,
    ORDER_TOTAL,
    ORDER_NAME,
    ORDER_CHANGE,
};

struct frame_choice {
    const char *search; /* NULL for every frame. */
    enum frame_order order;
    uint32_t limit; /* 0 for none. */
};

/* Of a node or a frame. The baseline's are not scaled. */
struct weights {
    uint64_t self;
    uint64_t total;
    uint64_t base_self;
    uint64_t base_total;
};

/* Both sides of a diff. The tree's own values then serve only to link and trim it. */
struct comparison {
    struct weights *nodes;
    uint64_t whole; /* The sides' totals before any focus. */
    uint64_t base_whole;
};

struct merged_profile {
    const struct jp_call_tree *tree; /* Linked. */
    const char *unit;                /* "nanoseconds", "bytes", "samples" or "count". */
    int64_t end_millis;
    bool grouped;       /* The root's children are the values of --by. */
    uint32_t focus;     /* The node that --focus names. */
    bool marks_trimmed; /* Each node of the tree format says what it lost. */
    struct frame_choice frames;
    const struct comparison *comparison; /* NULL except in a diff. */
};

struct weights profile_weights(const struct merged_profile *profile, uint32_t node);
/* Scales a weight of the baseline to the selection's total. Rounds down, so children fit parents.
 */
uint64_t profile_scale(const struct merged_profile *profile, uint64_t base_weight);
const char *frame_type_name(enum jp_frame_type type);
/* Whether the name contains `search`, in any letter case. Every name matches NULL. */
bool frame_matches(const struct jp_call_tree *tree, uint32_t frame, const char *search);
/* frame_matches() for each frame. The caller frees the result. */
bool *find_matches(const struct jp_call_tree *tree, const char *search);

int print_top(const struct merged_profile *profile, FILE *out);
int print_frames(const struct merged_profile *profile, FILE *out);
int print_collapsed(const struct merged_profile *profile, FILE *out);
int print_tree(const struct merged_profile *profile, FILE *out);
