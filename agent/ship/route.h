/* A way by which records can leave: a destination, and perhaps an encoder. shipper.c lists them. */
#pragma once

#include "settings/options.h"
#include "ship/outbox.h"

/*
 * Turns records into the request bodies of a destination that has a format of its own. It runs on
 * the window thread, and does no I/O. Each body is a batch, which the outbox queues, spools and
 * retries as it is: so a body must be complete in itself, as another process may send it.
 */
struct encoder {
    /* Sees every record, with its common fields. It may keep those, but changes nothing. */
    void (*add)(struct encoder *encoder, const struct record *record);
    /* May be NULL. Called after each window's records, and before destroy(). */
    void (*flush)(struct encoder *encoder);
    void (*destroy)(struct encoder *encoder);
    struct outbox *outbox;                   /* Set by the shipper. */
    int64_t last_part_millis[BATCH_STREAMS]; /* Starts as zeros. */
};

/*
 * Queues a copy of one body, which stands for `records` records other than profiles, or for one
 * part of a Profile record. If `body->failed` is set, they are counted as lost.
 */
void encoder_submit(struct encoder *encoder, const struct jp_buffer *body, size_t records);
void encoder_submit_part(struct encoder *encoder, const struct jp_buffer *body,
                         const struct jp_block *block);

/*
 * The start, in epoch milliseconds, to give the next part of a Profile record. Pyroscope takes
 * profiles with equal labels in the same millisecond for copies, and keeps one. So each part is
 * dated after the last of its kind, unless the clock has since been set far back.
 */
int64_t encoder_date_part(struct encoder *encoder, const struct jp_block *block);

struct route {
    const char *kind; /* Its destination's. */
    /* NULL if the options do not use the route. */
    const char *(*address)(const struct options *options);
    /* May be NULL. Whether all that it reads is equal, apart from address, spool and ca_file. */
    bool (*same)(const struct options *a, const struct options *b);
    /* These copy what they need of the options, and return NULL when memory runs out. */
    struct destination *(*destination)(const struct options *options);
    struct encoder *(*encoder)(const struct options *options);      /* NULL for JSON lines. */
    struct destination *(*fallback)(const struct options *options); /* May be, or return, NULL. */
    bool remote; /* The options spool and ca_file apply. */
};

extern const struct route otlp_metrics_route;
extern const struct route otlp_profiles_route;
extern const struct route pyroscope_route;

/* Either may be NULL. */
bool route_same_text(const char *a, const char *b);
