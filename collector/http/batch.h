/* The body of a POST, read as records. */
#pragma once

#include "jvmpulse/buffer.h"
#include "store/store.h"

struct batch {
    struct store_batch records; /* Its failures name the line. */
    struct jp_buffer inflated;
    const char *rest;
    size_t rest_size;
    size_t line_number;
    size_t record_count;
    struct store_record current;
};

/*
 * Borrows the body, which is JSON lines, plain or in one or more gzip members. Here and from
 * `records`, -EINVAL means bad input and -E2BIG input past a limit. Call batch_close() either way.
 */
int batch_open(struct batch *batch, const char *body, size_t size, struct jp_error *error);
void batch_close(struct batch *batch);

bool batch_is_gzip(const char *body, size_t size);
