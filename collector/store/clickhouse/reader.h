/*
 * Reading records and processes.
 *
 * No statement knows what a filter means. A *series* is the rows of `records` that agree in all
 * that a filter on processes can test, and is named by a hash of those columns. ClickHouse lists
 * the series in a range, select/selection.h judges each, and later statements get the ids of the
 * chosen ones. stacks.c does the same with label sets.
 */
#pragma once

#include "select.h"

/* The id of a row's series. It lasts for one query and is never stored. */
#define SERIES_ID "cityHash64(process, kind, mapKeys(fields), mapValues(fields), pending, encoding)"

/*
 * Around a condition: those of its profiles that have no outline. Copies of a record can differ in
 * that, so the one that counts is asked, in a subquery that reads no bodies.
 */
#define WITHOUT_OUTLINE_BEGIN \
    "(process, seq) IN (SELECT process, seq FROM records FINAL PREWHERE type = 'Profile' AND "
#define WITHOUT_OUTLINE_END " WHERE empty(outline))"

/* One pass over a selection. Starts as zeros, with the first two set. */
struct scan {
    const struct clickhouse_reader *reader;
    const struct selection *selection;
    json_t *summaries; /* By processUuid, of the processes whose records need one. */
};

#define AUTO_SCAN __attribute__((cleanup(scan_free)))
/* Comes before the scan's other functions. */
int scan_load_summaries(struct scan *scan, struct jp_error *error);
void scan_free(struct scan *scan);

static inline struct select scan_select(const struct scan *scan)
{
    return (struct select){.reader = scan->reader, .selection = scan->selection};
}

struct series {
    uint64_t id;
    json_t *fields; /* Its records' identity, completed, and their `kind`. */
    int64_t encoding;
    int64_t last_seq;
};

typedef int (*series_visitor)(void *context, const struct series *series, struct jp_error *error);

/* Visits the series that pass the selection's filters on processes. */
int scan_series(const struct scan *scan, series_visitor visit, void *context,
                struct jp_error *error);

/* As source_note_kind(), for a series of profiles. */
int scan_note_kind(const struct scan *scan, const struct series *series, json_t *kinds,
                   struct jp_error *error);

/* Runs a statement whose one column is a record's text, and visits the selected records. */
int scan_read_records(const struct scan *scan, struct select *select, record_visitor visit,
                      void *context, struct jp_error *error);

/* Sets the reader's operations, but for `stacks`. */
void clickhouse_reader_init(struct clickhouse_reader *reader);

/* As load_summaries in controls.h. */
int clickhouse_read_summaries(const struct clickhouse_reader *reader, const json_t *uuids,
                              json_t *summaries, struct jp_error *error);
