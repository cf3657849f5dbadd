/* Reading records and processes. */
#pragma once

#include "select.h"

/* FINAL would also remove repeats, but it reads far more than a short range holds. */
#define EACH_RECORD_ONCE "LIMIT 1 BY process, seq"

/* One pass over some rows of `records` or `rollups`. Starts as zeros, with `rows` begun. */
struct scan {
    struct select rows; /* "FROM table PREWHERE condition" */
    json_t *summaries;  /* By processUuid. NULL until a row needs one. */
};

#define AUTO_SCAN __attribute__((cleanup(scan_free)))
/* It can then be begun again. */
void scan_free(struct scan *scan);

/* Runs the statement that has the scan's rows between those two texts. */
int scan_run(const struct scan *scan, const char *before, const char *after, wire_visitor visit,
             void *context, struct jp_error *error);

/*
 * Lends what selection_judge() needs beside the fields of one of the rows. The first row that needs
 * anything costs a statement, which serves them all.
 */
int scan_find_summary(struct scan *scan, const json_t *fields, const json_t **out,
                      struct jp_error *error);

/* Sets the reader's operations, but for `rollups`. */
void clickhouse_reader_init(struct clickhouse_reader *reader);

/* As load_summaries in controls.h. */
int clickhouse_read_summaries(const struct clickhouse_reader *reader, const json_t *uuids,
                              json_t *summaries, struct jp_error *error);
