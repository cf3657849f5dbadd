/* The destination that posts each batch, as it is, to another product's server. */
#pragma once

#include "ship/http.h"

struct endpoint_settings {
    const char *kind; /* A literal: the key under `off`, and part of the spool's key. */
    const char *base_url;
    const char *path;           /* Follows the base URL. */
    const char *const *headers; /* Lines such as "Name: value"; ends with NULL. */
    const char *ca_file;        /* May be NULL. */
    /* The attempt's reason holds the status already. Headers that the reply quotes are masked. */
    enum delivery (*classify_reply)(const struct http_reply *reply, const struct batch *batch,
                                    struct attempt *attempt);
};

/*
 * Copies the settings, and does no I/O. The URL's user and the headers may choose a tenant, so
 * processes share spooled batches only if those are equal. NULL when memory runs out.
 */
struct destination *endpoint_destination(const struct endpoint_settings *settings);
