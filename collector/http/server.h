/* The collector's HTTP interface. */
#pragma once

#include "guard.h"

struct http_server;
struct store;

/*
 * Takes over the listening socket. The store, and the names in the guard, must outlive the
 * server. The caller must ignore SIGPIPE. Returns NULL on failure.
 */
struct http_server *http_server_start(int listener, const struct guard *guard, struct store *store);

/* Returns once no request uses the store any more. */
void http_server_stop(struct http_server *server);
