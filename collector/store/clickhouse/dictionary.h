/*
 * Packed profiles, and the table `dictionary_parts`; see store/packing.h.
 *
 * A collector's batches share one packer. The parts that it makes wait here, and each commit stores
 * all that wait before it stores any record. After a failure those parts may be lost, or the whole
 * database may be, so a new era starts: the packer forgets, and what it had packed is not stored.
 */
#pragma once

#include "select.h"
#include "store/packing.h"
#include "store/store.h"

#include <pthread.h>

/* Any thread may use it. */
struct dictionary_writer {
    pthread_mutex_t lock;
    struct packer *packer;
    struct jp_buffer parts; /* Rows. */
    uint64_t era;           /* From 1. */
};

/* Returns 0 or -ENOMEM; either way it is to be freed. */
int dictionary_writer_init(struct dictionary_writer *writer);
void dictionary_writer_free(struct dictionary_writer *writer);
void dictionary_start_era(struct dictionary_writer *writer);

/* What dictionary_pack() writes and dictionary_unpack() reads; the second is for struct fetch. */
#define STORED_COLUMNS "dictionary, parts, head, packed, body"
#define STORED_SHAPE "nnttt"

/*
 * Appends a record's columns: its line as `body`, unless it can be packed. If it can and `*era` is
 * 0, it sets that. Returns 0 or -ENOMEM.
 */
int dictionary_pack(struct dictionary_writer *writer, const struct store_record *record,
                    int64_t age_millis, uint64_t *era, struct jp_buffer *out);
/* Moves the waiting rows to `out`, and returns their era. */
uint64_t dictionary_take_parts(struct dictionary_writer *writer, struct jp_buffer *out);

/* For a record that is stored as a line. */
int parse_stored(struct wire_text text, struct jp_record *out, struct jp_error *error);
/* Makes a record, unless the row is cut. It may run a statement for the parts that it lacks. */
int dictionary_unpack(struct clickhouse_reader *reader, struct wire_row *row, struct jp_record *out,
                      struct jp_error *error);
