/* How far back the store reaches at each resolution, for /v1/resolutions and /metrics. */
#pragma once

#include "select/rollup_store.h"

struct store;

struct reach {
    const char *name;
    int64_t span_millis; /* 0 for raw records. */
    int64_t from_millis; /* The first minute that it holds, or -1. */
    int64_t bytes;       /* -1 if the store does not know. */
};

struct resolutions {
    struct reach items[1 + ROLLUP_LEVELS]; /* Raw records, and then each level. */
    int64_t backlog_slots;
};

/* Returns 0 or a negative errno. */
int resolutions_survey(struct store *store, struct resolutions *out, struct jp_error *error);
