/*
 * A Spark process learns its application's id or name only once it runs, and marks its records
 * with JP_IDENTITY_PENDING until then. Sources complete those with what it first knew.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "query/source.h"

/* Accepts a record's fields or any subset of them. */
bool identity_is_pending(const json_t *fields);

/* What a summary holds for completing records, or NULL. */
json_t *first_identity(const json_t *summary);

/* Keeps that in the summary, whatever the order of the records. Returns 0 or -ENOMEM. */
int first_identity_note(json_t *summary, const struct jp_record *record);

/* Completes pending fields; does nothing to others, or if `first` is NULL. Returns 0 or -ENOMEM. */
int identity_complete(json_t *fields, const json_t *first);

/* Pending records, for a source that reads only once. Starts as {0}. */
struct held_records {
    struct jp_buffer entries;
    size_t bytes;
};

/* Keeps a reference to the record, whose line has `bytes`. Returns 0 or -ENOMEM. */
int held_records_add(struct held_records *held, const struct jp_record *record, size_t bytes);
bool held_records_are_full(const struct held_records *held);

/*
 * Visits and lets go of the records of one process, completed with `first`; for a NULL `uuid`, of
 * all as they are. After a visitor's failure, which it returns, it only lets go.
 */
int held_records_release(struct held_records *held, const char *uuid, const json_t *first,
                         record_visitor visit, void *context);
void held_records_free(struct held_records *held);
