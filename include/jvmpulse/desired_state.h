/*
 * The desired state of one process: the run and the probes that a collector wants it to have. An
 * agent asks for it with the header "Jvmpulse-Orders: 1 UUID" on its POST. The reply holds the
 * whole state, so repeating it is harmless:
 *
 *     jvmpulse-orders 1 UUID
 *     run ID MODE PERIOD SECONDS     (at most one)
 *     probe PATTERN                  (any number, up to the limit)
 *     end
 *
 * Nothing else can be said in it. Any change to this grammar takes a new version.
 */
#pragma once

#include "jvmpulse/buffer.h"

#define JP_ORDERS_HEADER "Jvmpulse-Orders"
#define JP_ORDERS_VERSION "1"
#define JP_DESIRED_STATE_MAX_BYTES 8192
#define JP_MAX_PROBES 16
#define JP_PROBE_MAX_BYTES 400
#define JP_RUN_ID_SIZE 33
#define JP_RUN_MAX_SECONDS 300

struct jp_run_mode {
    const char *name;
    const char *kind; /* Of its profile, and the name of the option that sets its rate. */
    const char *title;
    const char *meaning; /* For the page: what it shows, and what its rate is. */
    /* For a mode without a rate, all that follows is NULL or 0. */
    int (*parse_rate)(const char *text, int64_t *period);
    const char *unit; /* Makes a period into the option's value. */
    const char *default_rate;
    int64_t min_period;
    int64_t max_period;
    const char *bad_rate;
};

/* The first is the default. Ends with a mode that has no name. */
extern const struct jp_run_mode jp_run_modes[];
const struct jp_run_mode *jp_run_mode_find(const char *name);

struct jp_desired_run {
    char id[JP_RUN_ID_SIZE]; /* Empty if no run is wanted. */
    char mode[16];
    int64_t period; /* In nanoseconds or bytes. */
    int64_t seconds;
};

struct jp_desired_probes {
    size_t count;
    char patterns[JP_MAX_PROBES][JP_PROBE_MAX_BYTES + 1];
};

struct jp_desired_state {
    struct jp_desired_run run;
    struct jp_desired_probes probes;
};

/* Each returns NULL if a collector may ask for this, or else a literal that says why not. */
const char *jp_run_validate(const struct jp_desired_run *run);
const char *jp_probe_validate(const char *pattern);

/* False unless the bytes are a whole reply for that process. Checks the form, not the limits. */
bool jp_desired_state_parse(const char *bytes, size_t size, const char *process_uuid,
                            struct jp_desired_state *out);
void jp_desired_state_write(const struct jp_desired_state *desired, const char *process_uuid,
                            struct jp_buffer *out);
