/* The SQLite store as a source for queries. */
#pragma once

#include "connection.h"
#include "select/source.h"

#include <stdatomic.h>

/* Opens a connection of its own, and leaves `stacks` unset. Scans fail once `*cancelled` is set. */
int reader_open(const char *path, const atomic_bool *cancelled, struct source **out,
                struct jp_error *error);
void reader_close(struct source *source);

/* The parts of a scan, for sketch_sum.c. The store's own failures stick to the connection. */
struct reader_entry {
    int64_t start_millis;
    int64_t seq;
    int64_t id;
};

struct connection *reader_connection(struct source *source);
bool reader_may_continue(struct source *source);
/* Appends an entry for exactly the selected records, in the order of a scan. */
void reader_list(struct source *source, const struct selection *selection,
                 struct jp_buffer *entries);
/* For an entry of that list. Returns the visitor's result, or 0 if the record is gone. */
int reader_visit(struct source *source, int64_t id, record_visitor visit, void *context);
