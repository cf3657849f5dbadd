/* The gains of groups of stacks: measured in each process, and then summed. */
#pragma once

#include "query/gain.h"
#include "select/levels.h"

#define NO_GROUP UINT32_MAX
#define TREND_POINTS 32

struct group_gain {
    struct gain sum;
    struct gain growing; /* Of the processes in which it is growing, each by itself. */
    enum verdict verdict;
    uint32_t processes; /* Those that have it. */
    uint32_t growing_processes;
    uint32_t top_process; /* The one with the most telling verdict, and then the largest gain. */
    enum verdict top_verdict;
    double top_amount;
};

/* At equal distances. A process counts with its first profile before that, and its last after. */
struct trend {
    double values[TREND_POINTS];
};

struct gains {
    const struct levels *levels;
    const int64_t *began_millis; /* For each process; see gain_measure(). */
    double usual_grain;          /* For a profile that has too few samples to tell its own. */
    int64_t first_millis;        /* The times of a trend's ends. */
    int64_t last_millis;
};

/* Whether the process has a gain at all: it has two profiles, or began in the range. */
bool gains_can_measure(const struct gains *gains, size_t process);

/*
 * `groups` has a number below `count`, or NO_GROUP, for each node of the tree. Fills `out`, and
 * `trends` unless it is NULL, which have `count` entries of zeros. Returns 0, -ENOMEM or -E2BIG.
 */
int gains_measure(const struct gains *gains, const uint32_t *groups, uint32_t count,
                  struct group_gain *out, struct trend *trends);

/* The part of the gain that is known to go on. */
double group_sustained(const struct group_gain *group);
/* In one process: the mean of those in which it is growing, or else of all that have it. */
double group_gain_per_second(const struct group_gain *group);
