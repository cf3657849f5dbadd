/* Keeps some records of a source that reads once, and is a source of them that reads many times. */
#pragma once

#include "jvmpulse/buffer.h"
#include "select/source.h"

/* Of a source's operations it has only records(). */
struct held_records {
    struct source source;
    const char *type;
    struct query_limits *limits;
    struct jp_buffer records; /* Of struct jp_record. */
};

/* Borrows `type`. */
void held_records_init(struct held_records *held, const char *type, struct query_limits *limits);
/* A record_visitor, which ignores any other type. Returns 0, -ENOMEM or -E2BIG. */
int held_records_add(void *context, const struct jp_record *record);
void held_records_free(struct held_records *held);

/*
 * Visits a record that a wider selection has yielded, if this one has it too. The wider one needs
 * `with_agent` if this one uses the agent's version.
 */
int visit_if_selected(const struct selection *selection, const struct jp_record *record,
                      record_visitor visit, void *context);
