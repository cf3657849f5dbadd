/* Queries that a collector answers. */
#pragma once

#include "jvmpulse/buffer.h"
#include "query/query.h"

#include <getopt.h>

bool is_url(const char *source);

/* The flags that every command with a URL takes, for its getopt_long() table and its help. */
enum {
    REMOTE_FLAG_TOKEN_FILE = 512,
    REMOTE_FLAG_CA_FILE,
};
#define REMOTE_FLAG(name, id)             \
    {                                     \
        name, required_argument, NULL, id \
    }
#define REMOTE_FLAGS \
    REMOTE_FLAG("token-file", REMOTE_FLAG_TOKEN_FILE), REMOTE_FLAG("ca-file", REMOTE_FLAG_CA_FILE)
#define TOKEN_FILE_HELP "the collector's token; JVMPULSE_TOKEN can hold it instead"
#define CA_FILE_HELP "trust these certificates instead of the system's"
#define REMOTE_HELP                                 \
    "  --token-file FILE     " TOKEN_FILE_HELP "\n" \
    "  --ca-file FILE        " CA_FILE_HELP "\n"

/* 0 for the name of any other flag. */
int remote_flag_find(const char *name);
/* Applies to every later request, and keeps `value`. False for any other flag. */
bool remote_flag_take(int flag, const char *value);

struct remote_call {
    const char *route; /* What follows /v1/. */
    const struct query_parameter *parameters;
    size_t parameter_count;
    const json_t *body;                /* Makes it a POST. */
    const struct jp_buffer *gzip_body; /* So does this, in its place. */
};

/*
 * Streams the reply to `out`, and prints its notice on stderr. Returns 0 or a negative errno:
 * -EINVAL for a wrong request, and -EAGAIN if the collector asks to be tried again later.
 */
int remote_send(const char *base_url, const struct remote_call *call, FILE *out,
                struct jp_error *error);
/* The same, for a route that answers in JSON. */
int remote_json(const char *base_url, const struct remote_call *call, json_t **out,
                struct jp_error *error);
