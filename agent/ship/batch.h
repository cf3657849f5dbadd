/* Records on their way out: JSON lines in one gzip member, or the body that an encoder made. */
#pragma once

#include "jvmpulse/buffer.h"
#include "support/record_sink.h"

/* A batch inflates to no more than this, unless it is a single larger record. */
#define BATCH_MAX_TEXT ((size_t)4 << 20)

/* A server may turn one kind of profile away and take the others, so each kind is a stream. */
#define BATCH_STREAMS 16
_Static_assert(JP_KIND_COUNT < BATCH_STREAMS, "stream 0 is for all but profiles");

struct batch {
    char *body;
    size_t size;
    /* The same records less the profiles, for when room is short. NULL if that is all or none. */
    char *lean_body;
    size_t lean_size;
    size_t records; /* Profiles included. */
    size_t profiles;
    bool introduces_process; /* Holds ProcessInfo, which is sent only once. */
    unsigned stream;         /* Below BATCH_STREAMS. */

    /* The outbox's own. */
    uint64_t id;
    int64_t queued_ns;
    unsigned rejections; /* Replies that asked for it to be sent again later. */
    bool too_large_to_spool;
    struct batch *prev;
    struct batch *next;
};

/* NULL when memory runs out. */
struct batch *batch_copy(const struct batch *batch);
void batch_destroy(struct batch *batch);
size_t batch_bytes(const struct batch *batch);

/* Adds to `dropped`. The records include the profiles. */
void count_lost_records(uint64_t records, uint64_t profiles);

/* Both count what is lost. A batch may be left with no records. */
void batch_drop_profiles(struct batch *batch);
void batch_drop(struct batch *batch);

/*
 * Appends the text of the gzip member at `bytes` to `out`, and sets `extra` to the bytes after it.
 * Returns 0, -ENODATA if the member is cut, -E2BIG past about `limit`, -EBADMSG or -ENOMEM.
 */
int gzip_inflate(const char *bytes, size_t size, size_t limit, struct jp_buffer *out,
                 size_t *extra);

/* Appends the JSON lines to `out`. Returns 0 or negative errno. */
int batch_inflate(const struct batch *batch, struct jp_buffer *out);

/* Gathers records into batches. Starts as {.deliver = ...}. */
struct batcher {
    void (*deliver)(const struct batch *batch);
    struct jp_buffer text;
    struct jp_buffer lean_text;
    struct batch counts;
};

/* A record without fields is counted as lost. */
void batcher_add(struct batcher *batcher, const struct record *record);
void batcher_flush(struct batcher *batcher);

/*
 * Batches that wait for one destination, oldest first. Starts as {.limit = ...}. The caller locks.
 */
struct queue {
    size_t limit;
    size_t bytes;
    size_t records;
    struct batch *head;
    struct batch *tail;
};

/*
 * Both take over the batch. Past the limit the queue drops, and counts, the oldest profiles, then
 * the oldest batches, and last of all the one that introduces the process.
 */
void queue_push(struct queue *queue, struct batch *batch);
void queue_put_back(struct queue *queue, struct batch *batch); /* In the order of the ids. */

/* NULL if the queue is empty. */
struct batch *queue_pop(struct queue *queue);
/* Removes a batch that is in the queue, and returns it. */
struct batch *queue_take(struct queue *queue, struct batch *batch);
