/*
 * Where windows begin and end. The caller reads the clocks, so tests can step them.
 *
 * Window time is the wall clock plus a lead. A step back adds to the lead, which keeps windows in
 * order, and each window then pays some of it back by lasting a tenth longer than it says.
 */
#pragma once

#include "profilers/profiler.h"

/* After a longer step back, true dates matter more than order, and windows follow the clock. */
#define SCHEDULE_MAX_LEAD_MS (INT64_C(48) * 3600 * 1000)

struct instant {
    int64_t wall_ms;
    int64_t monotonic_ms;
};

struct schedule {
    int64_t interval_ms;
    int64_t method_window_ms;
    bool times_methods;
    bool counts_arguments;
    int64_t start_ms; /* Of the open window. */
    int64_t lead_ms;
    struct instant seen;
};

void schedule_init(struct schedule *schedule, struct instant now);
/* Call after schedule_init(), and whenever the settings change. */
void schedule_configure(struct schedule *schedule, const struct options *options);

/* Milliseconds until the open window ends; 0 if it is due. */
int64_t schedule_remaining(struct schedule *schedule, struct instant now);

/* Ends the open window, which is due or else `final`, and opens the next. */
struct window schedule_cut(struct schedule *schedule, struct instant now, bool final);
