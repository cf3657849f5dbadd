/* The body of a POST, read as records. */
#pragma once

#include "jvmpulse/buffer.h"
#include "store/store.h"

struct batch {
    struct store_batch records; /* Process by process, each one's in the order of their lines. */
    struct jp_buffer inflated;
    struct jp_buffer entries;
    size_t position;
    size_t kept_bytes;
};

/*
 * Borrows the body, which is JSON lines, plain or in one or more gzip members, and checks all of
 * it. -EINVAL means bad input and -E2BIG input past a limit; both name the line. Call batch_close()
 * either way.
 */
int batch_open(struct batch *batch, const char *body, size_t size, struct jp_error *error);
void batch_close(struct batch *batch);

/* Before the records are read: the service of that process, if the batch readily tells; or NULL. */
const char *batch_service_of(const struct batch *batch, const char *process_uuid);

bool batch_is_gzip(const char *body, size_t size);
