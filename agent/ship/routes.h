/* The ways by which records can leave, and what the options say of each. */
#pragma once

#include "settings/options.h"
#include "ship/encoder.h"

struct route {
    const char *kind; /* Its destination's. */
    /* NULL if the options do not use the route. */
    const char *(*address)(const struct options *options);
    /* May be NULL. Whether all that it reads is equal, apart from address, spool and ca_file. */
    bool (*same)(const struct options *a, const struct options *b);
    /* These copy what they need of the options, and return NULL when memory runs out. */
    struct destination *(*destination)(const struct options *options);
    struct encoder *(*encoder)(const struct options *options);      /* NULL for JSON lines. */
    struct destination *(*fallback)(const struct options *options); /* May be, or return, NULL. */
    bool remote; /* The options spool and ca_file apply. */
};

extern const struct route otlp_metrics_route;
extern const struct route otlp_profiles_route;

enum {
    MAX_ROUTES = 8
};

extern const struct route pyroscope_route;

/* Each has a thread, a queue and a key under `off`. Ends with NULL. */
extern const struct route *const routes[MAX_ROUTES + 1];

/* Either may be NULL. */
bool route_same_text(const char *a, const char *b);
