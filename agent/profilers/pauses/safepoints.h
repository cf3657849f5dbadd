/*
 * Works out single pauses from readings of the JVM's running totals and of its latest operations.
 * It reads no clock and nothing of the JVM.
 *
 * A reading is taken either within a garbage collection, or while no safepoint is in force:
 *
 *              reading                                          reading
 *                 v                                                v
 *     --[..|#### GC ####]-----[.|## dump ##]--[.....|#]-----[..|#### GC ####]--
 *            `- earlier -'    `------- between -------'     `- own
 *
 *     [ the JVM asks its threads to stop     | all have stopped     ] they go on
 *
 * The totals say exactly how many safepoints began between two readings, how long those took to
 * reach, and how long the ones that ended were held. That describes a lone safepoint fully. Where
 * there are several, the operations give their names and times, and what is left of the totals
 * belongs to those without an operation. One such safepoint becomes a pause; two or more are only
 * counted, since nothing says how they shared that time.
 */
#pragma once

#include "hotspot/vm_operations.h"
#include "profilers/pauses/history.h"

#define READING_OPERATIONS 10

/* HotSpot's counters in sun.rt. */
struct safepoint_totals {
    int64_t begun;
    int64_t sync_ns;        /* Grows when all threads have stopped. */
    int64_t held_ns;        /* Grows at the end. */
    int64_t application_ns; /* The time between safepoints. Grows at the start. */
};

struct collection {
    int64_t end_ns;
    int64_t heap_after_bytes; /* Negative if unknown. */
    char cause[40];           /* Empty if unknown. */
};

struct safepoint_reading {
    int64_t time_ns;
    struct safepoint_totals totals;
    bool is_in_collection; /* If so, it was taken at the start, and `collection` at the end. */
    struct collection collection;
    size_t operation_count;
    struct vm_operation operations[READING_OPERATIONS]; /* May repeat those of earlier readings. */
};

struct safepoint_ledger {
    /* Set by the caller. */
    void (*found)(const struct pause *pause);
    bool has_totals;
    bool held_includes_sync; /* Up to JDK 12. */

    /* Safepoints that could not be told apart. */
    int64_t unresolved_count;
    int64_t unresolved_ns;

    /* The ledger's own. */
    struct safepoint_reading last;
    struct pause earlier;     /* The collection of the last reading, as far as it is known. */
    bool earlier_began_alone; /* Then its time to safepoint is exact. */
    int64_t operations_from;  /* Those that started before this have been dealt with. */
    int64_t zero_ns;          /* When the totals were all 0, or later. */
};

/* Forgets all earlier readings. This one must be outside any safepoint. */
void safepoints_begin(struct safepoint_ledger *ledger, const struct safepoint_reading *reading);

/*
 * Takes the next reading, and calls `found` for each pause that has ended, in order. It ignores one
 * that is meant to be outside any safepoint, but evidently is not.
 */
void safepoints_add(struct safepoint_ledger *ledger, const struct safepoint_reading *reading);
