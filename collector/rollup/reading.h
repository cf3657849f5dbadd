/*
 * Queries read a source through record_reading.h and stack_reading.h. On a store those choose
 * between rollups and raw records, as the selection's resolution allows.
 */
#pragma once

#include "select/source.h"

/* How a query wants rollups to be read, and what came of it. Starts as zeros. */
struct reading {
    const char *by;    /* A key that the visitor reads from each record, or NULL. */
    bool in_steps;     /* The result runs over time, so slots must be short against the range. */
    bool lists_labels; /* The visitor reads every label that a rollup has. */

    /* These are set before the first record is visited, and only grow. */
    size_t rollups;
    int64_t step_millis; /* With `in_steps`: the span of the slots that were chosen, or 0. */
    int64_t sealed_until_millis; /* Unless 0, raw records from before then have been removed. */
    bool omits_sealed;           /* The selection was exact, so the result lacks those. */
    int64_t cut_span_millis; /* Unless 0, an end of the range lies in a sealed slot this long. */
    bool is_coarse; /* Of a level over time: it had too many rollups to list shorter ones. */
    /* Set while visiting: a label that the query reads, and that a rollup's totals have lost. */
    char lost_label[64];
    size_t rounded_rollups; /* Likewise: those that are too coarse for a bound on durations. */
};

/* The length of the step that a record counts in, for a result over time: a minute or more. */
int64_t reading_step(const struct reading *reading, const struct jp_record *record);
/* The span of the slot whose rollup gave a visitor this record; 0 for a raw record. */
int64_t reading_span(const struct jp_record *record);
