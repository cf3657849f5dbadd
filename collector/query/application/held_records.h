/* Keeps some records of a source that reads once, and is a source of them that reads many times. */
#pragma once

#include "jvmpulse/buffer.h"
#include "select/source.h"

/* It has processes(), summaries() and records(), which serve once `origin` has been scanned. */
struct held_records {
    struct source source;
    struct source *origin;
    const char *const *types;
    struct jp_buffer records; /* Of struct jp_record. */
};

/* Borrows `types`, which ends with a NULL. */
void held_records_init(struct held_records *held, struct source *origin, const char *const *types);
/* Ignores a record of any other type. Returns 0, -ENOMEM or -E2BIG. */
int held_records_add(struct held_records *held, const struct jp_record *record,
                     struct query_limits *limits);
void held_records_free(struct held_records *held);

/*
 * Visits a record that a wider selection has yielded, if this one has it too. The wider one needs
 * `with_agent` if this one uses the agent's version.
 */
int visit_if_selected(const struct selection *selection, const struct jp_record *record,
                      record_visitor visit, void *context);
