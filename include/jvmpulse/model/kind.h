/* The kinds of profile. Everything that differs between them is in one row of core/model/kind.c. */
#pragma once

#include <stdbool.h>

#define JP_PPROF_MAX_TYPES 2

enum jp_kind_id {
    JP_KIND_CPU, /* The default of queries. */
    JP_KIND_WALL,
    JP_KIND_LOCK,
    JP_KIND_ALLOC,
    JP_KIND_LIVE,
    JP_KIND_HOLDER,
    JP_KIND_EXCEPTION,
    JP_KIND_NATIVE,
    JP_KIND_PYTHON,
    JP_KIND_COUNT,
};

struct jp_pprof_measure {
    const char *type;
    const char *unit;
};

struct jp_pprof_types {
    struct jp_pprof_measure period;
    struct jp_pprof_measure samples[JP_PPROF_MAX_TYPES]; /* Those not in use are zeros. */
};

/* A row of jp_kinds sets every field but is_level; a unit test checks that. */
struct jp_kind {
    /* These three travel in each record, so they are known even for a kind of a newer agent. */
    const char *name;
    const char *unit; /* Of weights: "nanoseconds", "bytes" or "count". */
    bool is_level;    /* A window gives the state at its end, so windows do not add up. */

    const char *title;
    const char *measure;    /* What follows an amount, as in "3 s of CPU time". */
    const char *meaning;    /* One sentence on how to read its flame graph. */
    const char *when_empty; /* The page's headline where there are no samples. */
    const char *why_empty;  /* The command's possible reasons for that. */

    double typical_weight; /* Of one sample at the default rates. */
    double notable_weight; /* A smaller difference is noise, or not worth a look. */

    /* The names that Go's profiles use, from which other tools tell a pprof file's kind. */
    struct jp_pprof_types pprof;
    /* The names that Pyroscope gives its own Java client's profiles. */
    const char *pyroscope_name;
    struct jp_pprof_types pyroscope;
};

/* Indexed by enum jp_kind_id. Ends with a row that has no name. */
extern const struct jp_kind jp_kinds[JP_KIND_COUNT + 1];

/* NULL for NULL, and for a kind that this version does not declare. */
const struct jp_kind *jp_kind_find(const char *name);
