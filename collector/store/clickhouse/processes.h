/*
 * The index of processes: the table `process_index`, which has a struct process_row for each.
 *
 * Collectors write it without reading it. Each inserts what some records say of their process, and
 * ClickHouse merges those rows with min() and max(). So each part of a row follows a rank, in eight
 * big-endian bytes, and the greatest text is that of the latest record.
 */
#pragma once

#include "select.h"

/* Appends the row that a record gives. `arrival_millis` is 0 for one that is not stored. */
void process_index_put(struct jp_buffer *out, const struct jp_record *record, int64_t age_millis,
                       int64_t arrival_millis);
int process_index_insert(struct clickhouse *client, const struct jp_buffer *rows,
                         struct jp_error *error);

/* Marks the processes that only version 1 has written. Call it before the first insert. */
int process_index_prepare(struct clickhouse *client, struct jp_error *error);
/* Gives some of those their rows. Returns 1 if there were any, 0 if not, or a failure. */
int process_index_convert(const struct clickhouse_reader *reader, struct jp_error *error);

/* A source's processes(). */
int process_index_scan(struct source *source, const struct selection *selection,
                       process_visitor visit, void *context, struct jp_error *error);
/* Notes their arrivals in `summaries`, an object with a few hundred of them by UUID. */
int process_index_add_arrivals(const struct clickhouse_reader *reader, json_t *summaries,
                               struct jp_error *error);
