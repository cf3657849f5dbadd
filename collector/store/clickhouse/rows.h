/* Turns a batch into the rows that store it. */
#pragma once

#include "dictionary.h"
#include "jvmpulse/intern.h"

#define ROWS_RECORD_COLUMNS                                                                \
    "type, kind, process, seq, start_millis, age_millis, fields, pending, " STORED_COLUMNS \
    ", encoding, outline, label_sets, weights, counts"

/*
 * The few records from which process_summary_add() gives the same summary as from all. For each
 * landmark, the record of the highest rank is kept. There is a LAST for each shape.
 */
enum landmark {
    INFO,
    STATUS,
    MEMORY,
    FIRST,
    IDENTITY,
    LAST,
    LANDMARK_COUNT
};

/* A byte range in a buffer of rows. */
struct span {
    size_t start;
    size_t end;
};

struct record_row {
    uint32_t process; /* A number in `processes`. */
    int64_t seq;
    int64_t start_millis;
    bool expired; /* It is not stored, and only describes its process. */
    struct span record;
    /* Its row in the table `processes` is one of these ranks, its age, and this text. */
    struct span landmark_body;
    struct span index_row; /* What a landmark adds to `process_index`. */
    int64_t age_millis;
    uint32_t shape; /* A bit for each optional field of identity that the record has. */
    uint64_t ranks[LANDMARK_COUNT]; /* By landmark; 0 where it is no candidate. */
};

/* Starts as zeros, with the first set. */
struct batch_rows {
    struct dictionary_writer *dictionary;
    uint64_t era; /* In which its first profile was packed, or 0. */
    struct jp_intern processes;
    struct jp_buffer index; /* Of struct record_row. */
    struct jp_buffer bytes;
    size_t expired;
};

int batch_rows_fill(struct batch_rows *rows, struct store_batch *batch, int64_t oldest_millis,
                    struct jp_error *error);
void batch_rows_free(struct batch_rows *rows);

static inline size_t batch_rows_count(const struct batch_rows *rows)
{
    return rows->index.size / sizeof(struct record_row);
}

static inline const struct record_row *batch_rows_at(const struct batch_rows *rows, size_t number)
{
    return (const struct record_row *)rows->index.data + number;
}
