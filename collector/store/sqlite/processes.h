/*
 * The summaries of processes, and their index.
 *
 * processes        `summary` has, in place of each latest record, only its seq and what the index
 *                  needs of it again. One that version 2 wrote has the records whole.
 * latest_records   Those records, packed. The id is the process's times 4, plus the record's place
 *                  in summary_records, so that a batch rewrites about one page.
 * class_paths      The dictionary for each ProcessInfo with that class path, raw or latest. A
 *                  process keeps its first, and so a class path is stored once.
 * process_index    A struct process_row for each process. `last_period` is NULL, and the row empty,
 *                  while its summary is version 2's.
 */
#pragma once

#include "connection.h"
#include "select/source.h"

/* Holds one process open, within a transaction. Starts as zeros, with the first field set. */
struct process_writer {
    struct connection *connection;
    int64_t id;
    char *uuid;
    json_t *summary;
    bool is_changed;
    bool is_kept; /* It was stored before, or has had a record stored since. */
};

/* Closes any other process. Returns whether all is well. */
bool process_writer_open(struct process_writer *writer, const char *uuid);
/* `arrival_millis` is 0 for a record that is not stored, and only describes its process. */
void process_writer_add(struct process_writer *writer, const struct jp_record *record,
                        int64_t arrival_millis);
void process_writer_close(struct process_writer *writer);

/*
 * If the record has a class path, sets `out` to the process's and returns true. A series that takes
 * it as its dictionary leaves its own column empty, and SERIES_DICTIONARY reads either.
 */
bool process_writer_share_class_path(const struct process_writer *writer, const json_t *record,
                                     struct jp_buffer *out);
#define SERIES_DICTIONARY                                                            \
    "coalesce(nullif(dictionary, x''), (SELECT body FROM class_paths WHERE digest =" \
    " (SELECT class_path FROM process_index WHERE process_index.process = series.process)))"

/* Converts version 2's summaries until the deadline, in a transaction. False if none is left. */
bool processes_convert(struct connection *connection, int64_t deadline_nanos);

/* A source's processes(). Returns 0 or the visitor's result; other failures stick. */
int processes_scan(struct connection *connection, const struct selection *selection,
                   process_visitor visit, void *context);
/* The stored summary, without its records. NULL if there is none, or after a failure. */
json_t *processes_read_head(struct connection *connection, const char *uuid, int64_t *id);
/* The same, but whole. */
json_t *processes_read_summary(struct connection *connection, const char *uuid);
