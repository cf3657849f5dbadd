/* Copies a batch's records to the outbox. It stands between the batch and the store that reads it.
 */
#pragma once

#include "jvmpulse/buffer.h"
#include "store/store.h"

struct kafka;

struct kafka_tee {
    struct store_batch records; /* For the store to read, in place of the source. */
    struct store_batch *source;
    struct kafka *kafka;
    struct jp_buffer items;
    uint64_t record_count;
    uint64_t without_topic;
    char bad_type[64];
};

/* With a NULL `kafka` it only passes records on. Their lines must outlast the tee. */
void kafka_tee_open(struct kafka_tee *tee, struct kafka *kafka, struct store_batch *source);
/*
 * Returns 0 once the records are safe in the outbox. After -ENOMEM or -EIO none is there, so the
 * batch must not be acknowledged. Never waits for a broker.
 */
int kafka_tee_send(struct kafka_tee *tee, struct jp_error *error);
void kafka_tee_close(struct kafka_tee *tee);
