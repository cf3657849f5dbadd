/*
 * What a collector wants of one process. An agent asks with the header "Jvmpulse-Orders: 1 UUID"
 * on its POST, and the reply is the whole wanted state, so repeating it is harmless:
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
#define JP_ORDERS_MAX_BYTES 8192
#define JP_ORDERS_MAX_PROBES 16
#define JP_PROBE_MAX_BYTES 400
#define JP_RUN_ID_SIZE 33
#define JP_RUN_MAX_SECONDS 300

struct jp_run_mode {
    const char *name;
    const char *kind; /* Of its profile, and the name of the option that sets its rate. */
    /* For a mode without a rate, all that follows is NULL or 0. */
    int (*parse_rate)(const char *text, int64_t *period);
    const char *unit; /* Makes a period into the option's value. */
    const char *default_rate;
    int64_t min_period;
    int64_t max_period;
    const char *bad_rate;
};

/* Ends with a mode that has no name. */
extern const struct jp_run_mode jp_run_modes[];
const struct jp_run_mode *jp_run_mode_find(const char *name);

struct jp_run_order {
    char id[JP_RUN_ID_SIZE]; /* Empty if no run is wanted. */
    char mode[16];
    int64_t period; /* In nanoseconds or bytes. */
    int64_t seconds;
};

struct jp_probe_orders {
    size_t count;
    char patterns[JP_ORDERS_MAX_PROBES][JP_PROBE_MAX_BYTES + 1];
};

struct jp_orders {
    struct jp_run_order run;
    struct jp_probe_orders probes;
};

/* NULL if a collector may ask for this; otherwise a literal that says why not. */
const char *jp_run_objection(const struct jp_run_order *run);
const char *jp_probe_objection(const char *pattern);

/* False unless the bytes are whole orders for that process. Checks their form, not their limits. */
bool jp_orders_parse(const char *bytes, size_t size, const char *process_uuid,
                     struct jp_orders *out);
void jp_orders_write(const struct jp_orders *orders, const char *process_uuid,
                     struct jp_buffer *out);
