/* The query engine, shared by the command line and the HTTP routes. */
#pragma once

#include "select/source.h"

#include <stdio.h>

/* A flag without its dashes, or an HTTP query parameter. A switch may have a NULL value. */
struct query_parameter {
    const char *name;
    const char *value;
};

enum query_caller {
    QUERY_FROM_TERMINAL,
    QUERY_FROM_HTTP, /* Formats default to JSON where there is one. */
};

struct query;

/*
 * `command` is a name such as "processes" or "profile". The parameters are copied. Returns
 * 0, -ENOENT for another command, -EINVAL for a wrong parameter, or -ENOMEM.
 */
int query_parse(const char *command, const struct query_parameter *parameters, size_t count,
                enum query_caller caller, struct query **out, struct jp_error *error);
void query_destroy(struct query *query);

const char *query_content_type(const struct query *query);
/* The name to save an export under; NULL for other formats. It outlives the query. */
const char *query_file_name(const struct query *query);

/* Writes the result. Returns 0, -E2BIG past a limit, or another negative errno. */
int query_run(struct query *query, struct source *source, FILE *out, struct jp_error *error);

/* After a run, says what it skipped or why it found nothing, in a line of ASCII; or NULL. */
const char *query_notice(const struct query *query);
/* What was skipped, written to `text`; or NULL. Any thread may ask once the result has begun. */
const char *query_skipped(const struct query *query, struct jp_error *text);
/* The reply header that carries the notice. */
#define QUERY_NOTICE_HEADER "Jvmpulse-Notice"
