/* The collector's HTTP interface. */
#pragma once

#include "guard.h"
#include "keys.h"
#include "tls.h"

struct http_server;
struct kafka;
struct store;

struct http_access {
    struct guard guard;
    const struct keys *keys;
    const struct tls_identity *tls; /* NULL for plain HTTP. */
};

/*
 * Takes over the listening socket. The store, `kafka` if there is one, and all that `access` points
 * to, must outlive the server. The caller must ignore SIGPIPE. Returns NULL on failure.
 */
struct http_server *http_server_start(int listener, const struct http_access *access,
                                      struct store *store, struct kafka *kafka);

/* Returns once no request uses the store any more. */
void http_server_stop(struct http_server *server);
