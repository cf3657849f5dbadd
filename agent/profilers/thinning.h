/* Decides how far each kind of sampling is thinned, from what it cost. It reads no clock itself. */
#pragma once

#include <stdint.h>

enum thinned_kind {
    THIN_CPU,
    THIN_WALL,
    THIN_ALLOC,
    THINNED_KINDS
};

#define THINNING_MOST 64

/* CPU time in one step, as shares of a core. */
struct spending {
    double seconds;
    double allowed;
    double kinds[THINNED_KINDS];
    double rest; /* Of the agent's, what thinning does not lower at once. */
};

/* Starts as zeros. */
struct thinning {
    uint32_t halvings[THINNED_KINDS];
    double debt; /* Seconds of CPU time past the budget, less what was saved since. */
    double usual_rest;
    double calm_seconds;
};

void thinning_step(struct thinning *thinning, struct spending spending);
