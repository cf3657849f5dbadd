/* Which rollups and which raw records answer a selection, so that each record is in exactly one. */
#pragma once

#include "rollup/list.h"
#include "rollup/survey.h"

/* In place of a level: raw records, and of rollups only the sealed ones. */
#define RAW_LEVEL (-1)
#define LONGEST_LEVEL (ROLLUP_LEVELS - 1)

/* A time whose raw records are to be read. */
struct gap {
    int64_t from_millis;
    int64_t to_millis;
};

struct plan {
    struct source *source;
    const struct selection *selection;
    enum rollup_scope scope;
    struct jp_error *error;
    struct survey survey;

    struct rollup_list rollups;
    struct jp_buffer gaps; /* In the order of time. None touches the next. */
    /* The end of the last sealed slot that the range touches, or 0. */
    int64_t sealed_until_millis;
    /* The longest sealed slot that an end of the range lies in, or 0. */
    int64_t cut_span_millis;

    struct jp_buffer requests;
    int64_t covered_millis; /* The end of the latest slot or gap. */
};

/* These return 0 or a negative errno. The first needs the first four fields, and zeros. */
int plan_start(struct plan *plan);
/* Plans afresh, with the longest slots up to that level that are current and within the range. */
int plan_cover(struct plan *plan, int max_level);
/*
 * Plans raw records in place of the rollups that are planned, whose records all start in `listed`.
 * The rest of their slots has none of the selection, and so is not scanned.
 */
int plan_prefer_raw(struct plan *plan, struct gap listed);
/*
 * Plans the slots of some rollups again from their inputs. `which` has an entry for each rollup,
 * and must choose no sealed one. The other slots' rollups move to `settled`, but for those whose
 * `records` was set to 0.
 */
int plan_refine(struct plan *plan, const bool *which, struct rollup_list *settled);
void plan_free(struct plan *plan);
