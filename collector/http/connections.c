#include "connections.h"

#include "bounds.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

/* Descriptors left for the store, the pipes of running queries, and the spare connections. */
#define RESERVED_DESCRIPTORS ((rlim_t)128 + HTTP_SPARE_CONNECTIONS)
#define NO_DEADLINE INT64_MAX

struct watched {
    LIST_ENTRY(watched) link;
    int socket;
    bool encrypted;
    bool served;
    /* These two are only for the connection's own thread. */
    bool was_open; /* At some look during this request, the client had sent no FIN. */
    bool probed;
    _Atomic int64_t deadline_nanos;
};

struct connections {
    unsigned limit;
    pthread_t watcher;
    pthread_mutex_t lock; /* For all that follows. A listed connection's socket is open. */
    pthread_cond_t stop_wanted;
    bool stopping;
    unsigned served;
    LIST_HEAD(, watched) list;
};

/* Raises the limit on descriptors as far as needed, and keeps connections from using them all. */
static unsigned find_limit(void)
{
    const rlim_t wanted = HTTP_MAX_CONNECTIONS + RESERVED_DESCRIPTORS;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= wanted)
        return HTTP_MAX_CONNECTIONS;
    const struct rlimit raised = {JP_MIN(wanted, limit.rlim_max), limit.rlim_max};
    const rlim_t allowed =
        setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    return (unsigned)(allowed - JP_MIN(RESERVED_DESCRIPTORS, allowed / 2));
}

/* The library has no way to reply in the middle of a request, so this goes past it. */
static void send_timeout(int socket)
{
    char body[160];
    char reply[320];
    const int body_size = snprintf(body, sizeof(body),
                                   "{\"error\":\"the request is over the limit of %u seconds to "
                                   "arrive, and one more for each %zu KiB of its body\"}\n",
                                   HTTP_ARRIVAL_SECONDS, HTTP_MIN_BYTES_PER_SECOND / 1024);
    const int size = snprintf(reply, sizeof(reply),
                              "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n"
                              "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
                              body_size, body);
    (void)send(socket, reply, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void end_if_late(struct watched *watched, int64_t now_nanos)
{
    if (watched->deadline_nanos > now_nanos)
        return;
    watched->deadline_nanos = NO_DEADLINE;
    if (!watched->encrypted)
        send_timeout(watched->socket);
    shutdown(watched->socket, SHUT_RDWR);
}

static void *watch(void *argument)
{
    struct connections *connections = argument;
    pthread_mutex_lock(&connections->lock);
    while (!connections->stopping) {
        const int64_t now_nanos = jp_monotonic_nanos();
        for (struct watched *at = LIST_FIRST(&connections->list); at; at = LIST_NEXT(at, link))
            end_if_late(at, now_nanos);
        const struct timespec next = jp_timespec(now_nanos + JP_NANOS_PER_SECOND);
        pthread_cond_timedwait(&connections->stop_wanted, &connections->lock, &next);
    }
    pthread_mutex_unlock(&connections->lock);
    return NULL;
}

static void release(struct connections *connections)
{
    pthread_cond_destroy(&connections->stop_wanted);
    pthread_mutex_destroy(&connections->lock);
    free(connections);
}

struct connections *connections_create(void)
{
    struct connections *connections = calloc(1, sizeof(*connections));
    if (!connections)
        return NULL;
    connections->limit = find_limit();
    pthread_mutex_init(&connections->lock, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&connections->stop_wanted, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (pthread_create(&connections->watcher, NULL, watch, connections) == 0)
        return connections;
    release(connections);
    return NULL;
}

void connections_destroy(struct connections *connections)
{
    if (!connections)
        return;
    pthread_mutex_lock(&connections->lock);
    connections->stopping = true;
    pthread_cond_signal(&connections->stop_wanted);
    pthread_mutex_unlock(&connections->lock);
    pthread_join(connections->watcher, NULL);
    release(connections);
}

unsigned connections_limit(const struct connections *connections)
{
    return connections->limit;
}

static int64_t arrival_deadline(void)
{
    return jp_monotonic_nanos() + HTTP_ARRIVAL_SECONDS * JP_NANOS_PER_SECOND;
}

static struct watched *add(struct connections *connections, struct MHD_Connection *connection)
{
    const int socket =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    struct watched *watched = calloc(1, sizeof(*watched));
    if (!watched) {
        shutdown(socket, SHUT_RDWR);
        return NULL;
    }
    watched->socket = socket;
    watched->encrypted = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    watched->served = connections->served < connections->limit;
    watched->deadline_nanos = arrival_deadline();
    connections->served += watched->served;
    LIST_INSERT_HEAD(&connections->list, watched, link);
    return watched;
}

void connections_notify(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode event)
{
    struct connections *connections = context;
    struct watched *watched = *state;
    pthread_mutex_lock(&connections->lock);
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = add(connections, connection);
    } else if (watched) {
        connections->served -= watched->served;
        LIST_REMOVE(watched, link);
        free(watched);
        *state = NULL;
    }
    pthread_mutex_unlock(&connections->lock);
}

static struct watched *find(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

static void set_deadline(struct MHD_Connection *connection, int64_t nanos)
{
    struct watched *watched = find(connection);
    if (watched)
        watched->deadline_nanos = nanos;
}

bool connection_is_served(struct MHD_Connection *connection)
{
    const struct watched *watched = find(connection);
    return watched && watched->served;
}

void connection_expect(struct MHD_Connection *connection)
{
    set_deadline(connection, arrival_deadline());
}

void connection_received(struct MHD_Connection *connection, size_t bytes)
{
    const struct watched *watched = find(connection);
    const int64_t deadline = watched ? watched->deadline_nanos : NO_DEADLINE;
    const int64_t earned = (int64_t)(bytes * JP_NANOS_PER_SECOND / HTTP_MIN_BYTES_PER_SECOND);
    /* Time is not saved up, so a burst buys no long trickle. */
    if (deadline != NO_DEADLINE)
        set_deadline(connection, JP_MIN(deadline + earned, arrival_deadline()));
}

void connection_answering(struct MHD_Connection *connection)
{
    struct watched *watched = find(connection);
    if (watched)
        watched->was_open = false;
    set_deadline(connection, NO_DEADLINE);
}

/*
 * A client that has closed its socket looks like one that has only ended its sending half and waits
 * for the reply, as `nc -N` does: both have sent a FIN. Only sending tells them apart, since a
 * closed socket answers with a reset. The reply's status is not known yet, so what is sent is one
 * byte of urgent data, which TCP keeps out of the stream that the client, or its TLS, reads. That
 * is done only once, because a second urgent byte would push the first into the stream.
 *
 * That byte is not harmless. A proxy that copies with splice(), such as Docker's, takes it for the
 * end of the reply, and some firewalls move it into the stream. A client that half-closes does so
 * right after its request, and one that gives up has waited first. So a FIN that is there at the
 * first look is left alone, unless the collector has no slot to spare for a client that may be
 * gone.
 *
 * A tunnel such as `ssh -L` drops the byte and sends no reset. A browser never half-closes, so its
 * FIN is enough, and the page's queries end through a tunnel too.
 */
bool connection_was_left(struct MHD_Connection *connection, bool is_crowded)
{
    struct watched *watched = find(connection);
    if (!watched)
        return false;
    struct pollfd peer = {.fd = watched->socket, .events = POLLRDHUP};
    if (poll(&peer, 1, 0) <= 0) {
        watched->was_open = true;
        return false;
    }
    if (peer.revents & (POLLERR | POLLHUP) ||
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Sec-Fetch-Site"))
        return true;
    if (!watched->probed && (watched->was_open || is_crowded))
        watched->probed = send(peer.fd, "\n", 1, MSG_OOB | MSG_DONTWAIT | MSG_NOSIGNAL) == 1;
    return false;
}
