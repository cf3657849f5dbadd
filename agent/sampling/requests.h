/*
 * The incoming requests that threads serve. An integration says when a thread works for a request,
 * and every sample that is taken of that thread meanwhile then names it.
 *
 * Threads go by their Java id, Thread.tid, so a virtual thread keeps its request from one carrier
 * to the next. Only endpoint_named() allocates or waits.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENDPOINTS_MAX 1000
#define ENDPOINT_NAME_SIZE 256
/* Stands for the endpoints past the limit, and is named LABEL_OTHER. */
#define ENDPOINT_OTHER 1
#define ENDPOINT_IDS (ENDPOINT_OTHER + 1 + ENDPOINTS_MAX)
/* The most threads that can work for a request at once. */
#define REQUEST_BINDINGS 16384

/*
 * The id of an endpoint such as "GET /order/{id}", which lasts as long as the process and is never
 * 0. The name is UTF-8, and is cut to fit. It takes a lock, so callers keep the answer.
 */
uint32_t endpoint_named(const char *name);
/* NULL for 0, and for an id that has not been given out. */
const char *endpoint_name(uint32_t endpoint);
/* The highest id that has been given out. */
uint32_t endpoint_last(void);

/* A number that no other request has, and that is not 0. */
uint64_t request_new_id(void);

/*
 * On the thread itself: from now on it works for this request. Call it again when the endpoint
 * becomes better known. Returns the thread's place among the REQUEST_BINDINGS, or -1 if there is no
 * room, which is counted.
 */
int request_bind(int64_t java_id, uint64_t request, uint32_t endpoint);
void request_unbind(int64_t java_id);

struct request_binding {
    int64_t java_id;
    uint64_t request; /* 0 if the thread works for none. */
    uint32_t endpoint;
};

/* Signal-safe, and for any thread. */
struct request_binding request_of_thread(int64_t java_id);
struct request_binding request_at(int place);

/* Whether any thread has been bound yet, and how often one found no room. */
extern _Atomic bool requests_seen;
extern _Atomic uint64_t unbound_requests;

/*
 * Shared by requests.c and requests_sigsafe.c. A thread takes a free place within REQUEST_REACH
 * steps of its first, by a compare-and-swap of `java_id`, and is then that place's only writer.
 */
#define REQUEST_REACH 32

extern struct request_place {
    _Alignas(64) _Atomic int64_t java_id; /* 0 while the place is free. */
    _Atomic uint64_t request;
    _Atomic uint32_t endpoint;
    _Atomic uint32_t displaced; /* Threads whose first place this is, and that have another. */
} request_places[REQUEST_BINDINGS];

/* Ids are consecutive, so the steps are long: the next places are likely to be taken too. */
static inline int request_place(int64_t java_id, int step)
{
    return (int)(((uint64_t)java_id + (uint64_t)step * 6247) % REQUEST_BINDINGS);
}

/* The thread's place, or -1. */
int request_find(int64_t java_id);
