/* The forms that a merged profile is written in. Each returns 0 or -ENOMEM. */
#pragma once

#include "jvmpulse/call_tree.h"

#include <stdio.h>

struct merged_profile {
    const struct jp_call_tree *tree; /* Linked. */
    const char *unit;                /* "nanoseconds", "bytes", "samples" or "count". */
    int64_t end_millis;
    bool grouped; /* The root's children are the values of --by. */
};

int print_top(const struct merged_profile *profile, FILE *out);
int print_collapsed(const struct merged_profile *profile, FILE *out);
int print_tree(const struct merged_profile *profile, FILE *out);
