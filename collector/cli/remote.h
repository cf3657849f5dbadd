/* Queries that a collector answers. */
#pragma once

#include "jvmpulse/buffer.h"
#include "query/query.h"

bool is_url(const char *source);

struct remote_call {
    const char *route; /* What follows /v1/. */
    const struct query_parameter *parameters;
    size_t parameter_count;
    const json_t *body;                /* Makes it a POST. */
    const struct jp_buffer *gzip_body; /* So does this, in its place. */
};

/*
 * For routes that answer in JSON. Returns 0 or a negative errno: -EINVAL for a wrong request, and
 * -EAGAIN if the collector asks to be tried again later.
 */
int remote_json(const char *base_url, const struct remote_call *call, json_t **out,
                struct jp_error *error);

/* Streams the reply to `out`, and prints its notice on stderr. Returns 0 or a negative errno. */
int remote_query(const char *base_url, const char *command,
                 const struct query_parameter *parameters, size_t count, FILE *out,
                 struct jp_error *error);
