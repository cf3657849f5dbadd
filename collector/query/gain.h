/*
 * What a sampled level has gained, and how far that can be believed. docs/cli.md gives these rules
 * to users.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From the least to the most telling. */
enum verdict {
    VERDICT_UNCLEAR,  /* Sampling or garbage could explain it. */
    VERDICT_LEVELLED, /* It came early, or in one step. */
    VERDICT_NEW,      /* The process has too few profiles to tell a leak from its start-up. */
    VERDICT_GROWING,
};
extern const char *const verdict_names[];

struct gain_point {
    int64_t millis;
    double value;
    double grain; /* The weight of one sampled observation. */
};

/* Every figure adds up over processes. */
struct gain {
    double start;
    double end;
    double millis;   /* Between those two. */
    double variance; /* Of their difference. */
    double late;     /* The part of it that came in the second half of the time. */
    double late_variance;
    double fall;     /* The largest: about how much garbage the level holds at times. */
    double from_new; /* The part of the gain that is counted from a process's start. */
};

#define GAIN_BEGAN_EARLIER INT64_MIN

/*
 * Of one process. The points are oldest first, and there is at least one. `began_millis` is when
 * the level was last known to be nothing, or GAIN_BEGAN_EARLIER.
 */
struct gain gain_measure(const struct gain_point *points, size_t count, int64_t began_millis);
void gain_add(struct gain *sum, const struct gain *part);

static inline double gain_amount(const struct gain *gain)
{
    return gain->end - gain->start;
}

/* The most that sampling and garbage could explain. */
double gain_noise(const struct gain *gain);
enum verdict gain_verdict(const struct gain *gain);
