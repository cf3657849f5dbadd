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
    bool backlog;  /* The spool may hold something to send. */
    bool has_kept; /* It is known to. */
    bool closing;
    bool unusable;
    bool sender_done;
    bool finished;
    bool retired;
    struct attempt failure; /* The last attempt's, or an empty reason. */
    _Atomic int64_t deadline;
};

/* The keeper's thread. Returns once the sender is done and the spool has what it can take. */
void keeper_run(void *argument);
