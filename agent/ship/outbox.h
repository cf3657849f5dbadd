/* A destination with a queue and a thread of its own, so that it can hold up nothing else. */
#pragma once

#include "ship/spool.h"

struct outbox;

/*
 * `fallback` takes the place of a destination that cannot ever work, and `spool` holds what has to
 * wait; both may be NULL. Takes over all three. Returns NULL, after a warning, on failure.
 */
struct outbox *outbox_start(struct destination *destination, struct destination *fallback,
                            struct spool *spool, size_t queue_bytes);

/* Takes effect with the next batch. */
void outbox_set_queue_bytes(struct outbox *outbox, size_t queue_bytes);

/* Queues a copy. Never waits for the destination. */
void outbox_submit(struct outbox *outbox, const struct batch *batch);

/* Ends any pause between retries, and has all work stop at `deadline` (jp_monotonic_nanos()). */
void outbox_close(struct outbox *outbox, int64_t deadline);

/* After outbox_close(): waits until all is sent or given up, and logs what was left. */
void outbox_wait(struct outbox *outbox);

/*
 * Waits until all is sent, an attempt has failed, or the deadline has passed, and logs what is
 * left. The outbox goes on.
 */
void outbox_await_delivery(struct outbox *outbox, int64_t deadline);

/* Ends any pause between retries, and has the spool take what is not delivered by `deadline`. */
void outbox_hurry(struct outbox *outbox, int64_t deadline);

/*
 * After outbox_hurry(): waits until all is sent, an attempt has failed and any spool has the rest,
 * or the deadline has passed. The outbox goes on.
 */
void outbox_await_safety(struct outbox *outbox);

/*
 * Gives the outbox up, without waiting: it sends until `deadline`, spools the rest or counts it as
 * lost, and ends.
 */
void outbox_retire(struct outbox *outbox, int64_t deadline);
