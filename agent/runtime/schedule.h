/*
 * Where windows begin and end. The caller reads the clocks, so tests can step them.
 *
 * Windows are dated by the wall clock plus a lead. When the clock steps back, the step is added to
 * the lead, which keeps the windows in order. Each later window then lasts a tenth longer than its
 * dates say, until the lead is used up.
 */
#pragma once

#include "runtime/profilers.h"

/* After a longer step back, true dates matter more than order, and windows follow the clock. */
#define SCHEDULE_MAX_LEAD_MS (INT64_C(48) * 3600 * 1000)

struct instant {
    int64_t wall_ms;
    int64_t monotonic_ms;
};

struct schedule {
    int64_t start_ms; /* Of the open window. */
    int64_t lead_ms;
    struct instant last_reading;
    bool has_requests;  /* The caller sets it. A request must count in its own minute. */
    int64_t longest_ms; /* The caller sets it too, while memory is short; otherwise 0. */
};

void schedule_init(struct schedule *schedule, struct instant now);

/* Milliseconds until the open window ends; 0 if it is due. */
int64_t schedule_remaining(struct schedule *schedule, const struct options *settings,
                           struct instant now);

/* Ends the open window, which is due or else `final`, and opens the next. */
struct window schedule_cut(struct schedule *schedule, const struct options *settings,
                           struct instant now, bool final);
