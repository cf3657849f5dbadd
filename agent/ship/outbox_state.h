/* What an outbox's two threads share: the sender (outbox.c) and the spool's keeper (keeper.c). */
#pragma once

#include "ship/queue.h"
#include "ship/spool.h"

#include <pthread.h>

/* A batch, and the claim on its file if it has one. */
struct parcel {
    struct batch *batch;
    struct claim *claim;
};

/*
 * A failure pauses the whole outbox. But when a server keeps rejecting one stream, that stream
 * pauses alone, and the others go on. Within a stream, the batch that keeps being rejected gives
 * way to the rest. So an outage costs a server one retry per stream and pause, not one per batch.
 */
struct stream {
    unsigned rejections;      /* Since its last success. */
    unsigned exit_rejections; /* Those of them since the outbox began to close. */
    int64_t pause_ns;
    int64_t not_before; /* INT64_MAX once it has been given up at exit. */
};

struct outbox {
    /* The sender's own. */
    struct destination *destination;
    struct destination *fallback;
    bool failing;
    unsigned seed;

    /* The keeper's own. May be NULL. */
    struct spool *spool;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct queue queue;
    struct parcel in_flight;
    struct parcel loaded;   /* From the spool, to be sent next. */
    struct claim *returned; /* A list, for the keeper to release. */
    uint64_t next_id;
    const char *address;
    int64_t pause_ns; /* 0 unless the last attempt is to be repeated. */
    int64_t not_before;
    int exit_failures;
    struct stream streams[BATCH_STREAMS];
    unsigned skipped_streams; /* A bit for each that was paused, and has files in the spool. */
    bool backlog;             /* The spool may hold something to send. */
    bool has_kept;            /* It is known to. */
    bool closing;
    bool unusable;
    bool sender_done;
    bool finished;
    bool retired;
    struct attempt failure; /* The last attempt's, or an empty reason. */
    _Atomic int64_t deadline;
};

/* Under the lock. When the first of the skipped streams may be sent, or INT64_MAX. */
int64_t outbox_skipped_streams_due(const struct outbox *outbox);

/* The keeper's thread. Returns once the sender is done and the spool has what it can take. */
void keeper_run(void *argument);
