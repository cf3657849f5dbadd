/*
 * The records that Kafka has yet to confirm, in a SQLite file of their own. Each record type has a
 * numbered queue, so that a topic in trouble holds up no other. Any thread may call these
 * functions.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "jvmpulse/formats/record.h"
#include "tally.h"

#define OUTBOX_MAX_QUEUES 73

struct outbox;

/* Records of one type, which are kept and dropped together. */
struct outbox_chunk {
    int queue;
    int64_t records;
    int64_t plain_bytes;
    struct jp_buffer packed;
};

/* Makes the folder and the file if need be. Only one process can have an outbox open. */
int outbox_open(const char *folder, int64_t max_bytes, struct kafka_tally *tally,
                struct outbox **out, struct jp_error *error);
void outbox_close(struct outbox *outbox);

/* The queue for a type that is fit for a topic's name. -1 if other types have taken them all. */
int outbox_queue(struct outbox *outbox, const char *type);
/* The type of a queue in which records wait; otherwise NULL. It lasts as long as the outbox. */
const char *outbox_waiting_type(struct outbox *outbox, int queue);

/* Fills `packed` and `plain_bytes` from lines that each end in LF. False if memory runs out. */
bool outbox_pack(const struct jp_buffer *lines, struct outbox_chunk *chunk);
/* Adds all of the chunks durably, or none. Drops, and counts, the oldest ones past the limit. */
bool outbox_add(struct outbox *outbox, const struct outbox_chunk *chunks, size_t count,
                struct jp_error *error);

/*
 * Gives the lines of the queue's oldest chunk that is not lent yet, and returns whether there was
 * one. A lent chunk stays in the file, safe from the limit, until outbox_settle() removes it.
 */
bool outbox_lend(struct outbox *outbox, int queue, struct jp_buffer *lines);
/* Removes the queue's lent chunks. If that fails, the next call removes them too. */
bool outbox_settle(struct outbox *outbox, int queue);
