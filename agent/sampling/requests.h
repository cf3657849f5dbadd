/*
 * The incoming requests that threads serve. An integration says when a thread works for a request,
 * and every sample that is taken of that thread meanwhile then names it.
 *
 * Threads go by their Java id, Thread.tid, so a virtual thread keeps its request from one carrier
 * to the next. No function here waits, and only endpoint_named() allocates.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ENDPOINTS_MAX 1000
#define ENDPOINT_NAME_SIZE 256
/* Stands for the endpoints past the limit, and is named LABEL_OTHER. */
#define ENDPOINT_OTHER 1
/* The most threads that can work for a request at once. */
#define REQUEST_BINDINGS 16384

/*
 * The id of an endpoint such as "GET /order/{id}", which lasts as long as the process and is never
 * 0. The name is UTF-8, and is cut to fit. It takes a lock, so callers keep the answer.
 */
uint32_t endpoint_named(const char *name);
/* NULL for 0, and for an id that has not been given out. */
const char *endpoint_name(uint32_t endpoint);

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
