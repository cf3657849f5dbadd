/* One batch on its way to the outbox. It notes the records as the store reads them. */
#pragma once

#include "jvmpulse/buffer.h"
#include "store/store.h"

struct kafka;

struct parcel {
    struct store_batch records; /* For the store to read, in place of the source. */
    struct store_batch *source;
    struct kafka *kafka;
    struct jp_buffer items;
    uint64_t record_count;
    uint64_t without_topic;
    char bad_type[64];
};

/* With a NULL `kafka` it only passes records on. Their lines must outlast the parcel. */
void parcel_open(struct parcel *parcel, struct kafka *kafka, struct store_batch *source);
/*
 * Returns 0 once the records are safe in the outbox. After -ENOMEM or -EIO none is there, so the
 * batch must not be acknowledged. Never waits for a broker.
 */
int parcel_send(struct parcel *parcel, struct jp_error *error);
void parcel_close(struct parcel *parcel);
