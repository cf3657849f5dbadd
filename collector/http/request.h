/* What a route's handler works with. Each connection has a thread, so handlers may block. */
#pragma once

#include "guard.h"
#include "keys.h"
#include "metrics.h"

#include <microhttpd.h>
#include <semaphore.h>

struct connections;
struct kafka;
struct store;

/* Shared by all requests. */
struct service {
    struct store *store;
    struct kafka *kafka; /* NULL without --kafka. */
    struct guard guard;
    const struct keys *keys;
    bool tls;
    struct metrics metrics;
    struct connections *connections;
    sem_t ingest_slots;
    sem_t query_slots;
    atomic_size_t pending_bytes;
};

enum body_state {
    BODY_COMPLETE,
    BODY_TOO_LARGE,
    BODY_NO_ROOM,
};

/* A mapping of its own. The allocator would keep what each connection's thread has once needed. */
struct body {
    char *data; /* NULL while empty, and else followed by a zero. */
    size_t size;
    size_t mapped;
};

struct request {
    struct service *service;
    struct MHD_Connection *connection;
    const char *path;
    enum route_id route;
    char allowed_methods[32];
    struct body body;
    enum body_state body_state;
    size_t received_bytes;
};

/* NULL if the request has no such header. */
const char *request_header(const struct request *request, const char *name);

/* Keeps the next part of the body, or sets `body_state` and drops all of it. */
void request_receive(struct request *request, const char *bytes, size_t size);
void request_drop_body(struct request *request);

/*
 * Waits for one of `slots`, to be given back with sem_post(). False if none came free in time, or
 * if the client of `wanted_by` left first. That is NULL for work that is done in any case.
 */
bool request_take_slot(sem_t *slots, struct MHD_Connection *wanted_by);
