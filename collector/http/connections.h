/*
 * Counts connections, and ends those whose request takes too long to arrive. The HTTP library's
 * own timeout starts anew with each byte, so it alone would let a trickle hold one for ever.
 */
#pragma once

#include <microhttpd.h>
#include <stdbool.h>

struct connections;

/* NULL on failure. Destroy it after the daemon has stopped. */
struct connections *connections_create(void);
void connections_destroy(struct connections *connections);

/* How many are served. The daemon is to accept HTTP_SPARE_CONNECTIONS more, to refuse them. */
unsigned connections_limit(const struct connections *connections);

/* For MHD_OPTION_NOTIFY_CONNECTION, with the connections as its context. */
void connections_notify(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode event);

/* False for one that came when the limit was reached. */
bool connection_is_served(struct MHD_Connection *connection);

/* Starts the clock, for the next request's headers or for a body. */
void connection_expect(struct MHD_Connection *connection);
/* Each part of a body earns more time. */
void connection_received(struct MHD_Connection *connection, size_t bytes);
/* Stops the clock while the request is answered. */
void connection_answering(struct MHD_Connection *connection);

/*
 * Whether the client can no longer get a reply. Never blocks, and may take two calls to know. It
 * tries harder if `is_crowded`, which says that every slot for queries is taken.
 */
bool connection_was_left(struct MHD_Connection *connection, bool is_crowded);
