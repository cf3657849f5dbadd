/* Replies that a thread writes while they are sent, so that their size costs no memory. */
#pragma once

#include "jvmpulse/formats/record.h"
#include "request.h"

#include <stdio.h>

struct stream_job {
    /* Runs on a thread of its own and returns the status. Writes fail once the client is gone. */
    unsigned (*write)(void *context, FILE *out, struct jp_error *error);
    /* Unless `finished`, the reply is long and write() may still run. */
    void (*add_headers)(void *context, bool finished, struct MHD_Response *response);
    /* Called exactly once, after write() if that ran. */
    void (*release)(void *context);
    void *context;
    /* Unless NULL, a browser saves the reply under this name and does not show it. */
    const char *file_name;
};

/*
 * A job that fails early gets a JSON error. One that fails after the reply has begun gets its
 * connection cut, so that no client takes a part for the whole.
 */
enum MHD_Result stream_reply(struct request *request, const char *content_type,
                             const struct stream_job *job);
