/* Completes records, batches them, and hands each batch to every destination. */
#pragma once

#include "settings/options.h"
#include "support/record_sink.h"

/*
 * Starts the destinations that `next` names. At a change, call it before `next` is published: a
 * destination that is the same as in the current settings keeps its queue, and one that goes has
 * `flush_timeout` to empty its own. False if there is no destination.
 */
bool shipper_configure(const struct options *next);

/* These two are for one thread at a time. Records leave at the next flush at the latest. */
struct record_sink *shipper_sink(void);
void shipper_flush(void);

/* outbox_await_delivery() for each destination. Not during shipper_configure(). */
void shipper_await_delivery(int64_t deadline);

/* For a process that may be killed next: outbox_hurry() and outbox_await_safety(), likewise. */
void shipper_secure(int64_t deadline);

/* Returns when all flushed records are delivered or given up, and by `deadline` in any case. */
void shipper_finish(int64_t deadline);
