/* A place that takes batches. Its functions run on its outbox's thread alone, and may block. */
#pragma once

#include "ship/batch.h"

#include <stdatomic.h>
#include <stdio.h>

enum delivery {
    DELIVERY_DONE,
    DELIVERY_RETRY,
    DELIVERY_TOO_LARGE, /* It may be taken without its profiles. */
    DELIVERY_REFUSED,   /* For good. */
};

struct attempt {
    /* On jp_monotonic_nanos(); INT64_MAX until the outbox closes. Do no work after it. */
    const _Atomic int64_t *deadline;
    char reason[384];      /* Set on failure. */
    int64_t retry_after_s; /* How long the destination asked to be left alone, or 0. */
    bool others_may_pass;  /* The failure may concern only this batch, or its stream. */
};

#define attempt_explain(attempt, ...) \
    ((void)snprintf((attempt)->reason, sizeof((attempt)->reason), __VA_ARGS__))

struct destination {
    const char *kind; /* Its key under `off`. */
    char *address;    /* For messages; holds no password. */
    /* May be NULL. False if the destination cannot ever work in this process. */
    bool (*prepare)(struct destination *destination, struct attempt *attempt);
    enum delivery (*send)(struct destination *destination, const struct batch *batch,
                          struct attempt *attempt);
    void (*destroy)(struct destination *destination);
    /* May be NULL. What else, if it differs, keeps spooled batches apart. Never shown. */
    char *audience;
};

/* Accepts NULL. */
static inline void destination_destroy(struct destination *destination)
{
    if (destination)
        destination->destroy(destination);
}
