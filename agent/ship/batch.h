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
