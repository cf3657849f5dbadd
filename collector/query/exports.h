/* Profiles as files for other tools, and for sharing. */
#pragma once

#include "query/request.h"

struct exported_profile {
    const struct jp_call_tree *tree; /* Linked. */
    const char *kind;                /* NULL for a collapsed file whose kind was not given. */
    const char *unit;                /* "nanoseconds", "bytes", "samples" or "count". */
    bool shows_lines;
    int64_t start_millis; /* Both 0 where the time is unknown. */
    int64_t end_millis;
    json_t *processes; /* The service and host of each that is selected. */
};

/* Writes a linked tree in the query's format. Returns 0 or a negative errno. */
int export_profile(const struct query *query, struct source *source,
                   const struct jp_call_tree *tree, FILE *out, struct jp_error *error);

/* These return 0 or -ENOMEM. */
int print_speedscope(const struct exported_profile *profile, FILE *out);
/* The tree must be split by kind. `methods` is the JSON of a methods query, or NULL. */
int print_report(const struct exported_profile *profile, const char *methods, FILE *out);
