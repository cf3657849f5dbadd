#include "server.h"

#include "auth.h"
#include "bounds.h"
#include "connections.h"
#include "reply.h"
#include "routes.h"
#include "store/store.h"
#include "web/assets.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

/* Holds the request line and headers, and is the unit in which a body arrives. */
#define CONNECTION_BUFFER_BYTES ((size_t)128 * 1024)
#define CONNECTION_STACK_BYTES ((size_t)1024 * 1024)
#define QUERY_PREFIX "/v1/"

struct http_server {
    struct MHD_Daemon *daemon;
    struct service service;
};

struct route {
    const char *method;
    const char *path; /* A * stands for one segment, and NULL for each of the page's files. */
    enum route_id id;
    enum MHD_Result (*answer)(struct request *request);
};

struct exchange {
    struct request request;
    const struct route *route;
};

static enum MHD_Result answer_health(struct request *request)
{
    struct jp_error error;
    if (store_health(request->service->store, &error) < 0)
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.text);
    return reply_json(request, MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
}

static enum MHD_Result answer_metrics(struct request *request)
{
    JP_AUTO_BUFFER struct jp_buffer text = {0};
    metrics_render(&request->service->metrics, request->service->store, &text);
    if (request->service->kafka)
        metrics_render_kafka(request->service->kafka, &text);
    if (text.failed)
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    return reply_bytes(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", text.data,
                       text.size);
}

static enum MHD_Result answer_page(struct request *request)
{
    const struct web_asset *asset = web_asset_find(request->path);
    return reply_send(
        request, MHD_HTTP_OK, asset->content_type,
        MHD_create_response_from_buffer(asset->size, (void *)asset->bytes, MHD_RESPMEM_PERSISTENT));
}

static const struct route routes[] = {
    {"POST", "/v1/records", ROUTE_INGEST, ingest_answer},
    {"GET", QUERY_PREFIX "*", ROUTE_FIRST_QUERY, queries_answer},
    {"GET", "/v1/runs", ROUTE_RUNS, controls_list_runs},
    {"POST", "/v1/runs", ROUTE_RUNS, controls_start_run},
    {"POST", "/v1/runs/*/stop", ROUTE_RUNS, controls_stop_run},
    {"GET", "/v1/probes", ROUTE_PROBES, controls_list_probes},
    {"POST", "/v1/probes", ROUTE_PROBES, controls_switch_probe},
    {"GET", "/v1/declarations", ROUTE_DECLARATIONS, declarations_answer},
    {"GET", "/v1/resolutions", ROUTE_RESOLUTIONS, resolutions_answer},
    {"GET", "/v1/session", ROUTE_SESSION, auth_describe_session},
    {"POST", "/v1/session", ROUTE_SESSION, auth_sign_in},
    {"DELETE", "/v1/session", ROUTE_SESSION, auth_sign_out},
    {"GET", "/healthz", ROUTE_HEALTH, answer_health},
    {"GET", "/metrics", ROUTE_METRICS, answer_metrics},
    {"GET", NULL, ROUTE_PAGE, answer_page},
};

/* Returns ROUTE_OTHER if the route does not serve the path. */
static enum route_id match_path(const struct route *route, const char *path)
{
    if (route->path ? fnmatch(route->path, path, FNM_PATHNAME) != 0 : !web_asset_find(path))
        return ROUTE_OTHER;
    if (route->id != ROUTE_FIRST_QUERY)
        return route->id;
    const int index = query_index(query_catalog, path + strlen(QUERY_PREFIX));
    return index >= 0 ? (enum route_id)(ROUTE_FIRST_QUERY + index) : ROUTE_OTHER;
}

/* Sets request->route. Without a match, `allowed_methods` lists those that the path does have. */
static const struct route *find_route(struct request *request, const char *method)
{
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (const struct route *route = routes; route < routes + JP_COUNT(routes); route++) {
        const enum route_id id = match_path(route, request->path);
        if (id == ROUTE_OTHER)
            continue;
        if (strcmp(route->method, method) == 0) {
            request->route = id;
            return route;
        }
        const size_t used = strlen(request->allowed_methods);
        (void)snprintf(request->allowed_methods + used, sizeof(request->allowed_methods) - used,
                       "%s%s", used ? ", " : "", route->method);
    }
    return NULL;
}

static enum MHD_Result refuse_size(struct request *request)
{
    return reply_error(request, MHD_HTTP_CONTENT_TOO_LARGE,
                       "the body is over the limit of %zu MiB; compress it or send smaller batches",
                       HTTP_MAX_BODY_BYTES / HTTP_MIB);
}

/* Refuses whatever the headers alone rule out, before any of the body is read. */
static enum MHD_Result admit(struct exchange *exchange, const char *method)
{
    struct request *request = &exchange->request;
    exchange->route = find_route(request, method);
    if (!connection_is_served(request->connection))
        return reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                           "the collector is at its limit of %u connections; try again",
                           connections_limit(request->service->connections));

    const struct guard_request headers = {
        .host = request_header(request, "Host"),
        .origin = request_header(request, "Origin"),
        .fetch_site = request_header(request, "Sec-Fetch-Site"),
        .fetch_mode = request_header(request, "Sec-Fetch-Mode"),
        .is_post = strcmp(method, "POST") == 0,
    };
    const enum guard_verdict verdict = guard_check(&request->service->guard, &headers);
    if (verdict == GUARD_UNKNOWN_HOST)
        return reply_error(request, MHD_HTTP_FORBIDDEN,
                           "the Host '%.255s' is not a name of this collector; use its IP "
                           "address, or start it with --allow-host NAME",
                           headers.host);
    if (verdict == GUARD_OTHER_SITE)
        return reply_error(request, MHD_HTTP_FORBIDDEN,
                           "the request's Origin is another web site than this collector");

    if (!exchange->route && request->allowed_methods[0])
        return reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "%s takes %s, not %.32s",
                           request->path, request->allowed_methods, method);
    if (!exchange->route)
        return reply_error(request, MHD_HTTP_NOT_FOUND, "there is nothing at %.255s",
                           request->path);

    const struct refusal refusal = auth_check(request);
    if (refusal.status)
        return reply_error(request, refusal.status, "%s", refusal.cause);

    const char *length = request_header(request, "Content-Length");
    if (length && strtoull(length, NULL, 10) > HTTP_MAX_BODY_BYTES)
        return refuse_size(request);
    return MHD_YES;
}

/* Called once for the headers, once for each part of the body, and once more at its end. */
static enum MHD_Result on_request(void *service, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *part, size_t *part_size, void **state)
{
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = calloc(1, sizeof(*exchange));
        if (!exchange)
            return MHD_NO;
        exchange->request =
            (struct request){.service = service, .connection = connection, .path = path};
        connection_expect(connection);
        return admit(exchange, method);
    }

    struct request *request = &exchange->request;
    if (*part_size > 0) {
        request_receive(request, part, *part_size);
        connection_received(connection, *part_size);
        *part_size = 0;
        /* No reply can be sent in the middle of a body, so an endless one is cut off. */
        return request->received_bytes > 4 * HTTP_MAX_BODY_BYTES ? MHD_NO : MHD_YES;
    }
    connection_answering(connection);
    if (!exchange->route)
        return MHD_NO;
    if (request->body_state == BODY_TOO_LARGE)
        return refuse_size(request);
    if (request->body_state == BODY_NO_ROOM)
        return reply_error(
            request, MHD_HTTP_SERVICE_UNAVAILABLE,
            "the batches that wait to be stored are at their limit of %zu MiB; try again",
            HTTP_MAX_PENDING_BYTES / HTTP_MIB);
    return exchange->route->answer(request);
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    connection_expect(connection);
    request_drop_body(&exchange->request);
    free(exchange);
    *state = NULL;
}

struct http_server *http_server_start(int listener, const struct http_access *access,
                                      struct store *store, struct kafka *kafka)
{
    struct http_server *server = calloc(1, sizeof(*server));
    if (!server)
        return NULL;
    struct service *service = &server->service;
    service->store = store;
    service->kafka = kafka;
    service->guard = access->guard;
    service->keys = access->keys;
    service->tls = access->tls != NULL;
    sem_init(&service->ingest_slots, 0, HTTP_INGEST_SLOTS);
    sem_init(&service->query_slots, 0, HTTP_QUERY_SLOTS);
    service->connections = connections_create();
    if (!service->connections) {
        http_server_stop(server);
        return NULL;
    }

    /* A thread for each connection: in a shared pool, a long query would hold up batches. */
    const unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
                           MHD_USE_ITC | (access->tls ? MHD_USE_TLS : 0);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT,
         connections_limit(service->connections) + HTTP_SPARE_CONNECTIONS, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connections_notify, service->connections},
        {MHD_OPTION_THREAD_STACK_SIZE, CONNECTION_STACK_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, HTTP_IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_OptionItem tls_options[] = {
        {access->tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, access->tls ? access->tls->chain.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, access->tls ? access->tls->key.data : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, service, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_ARRAY, options, MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
    if (!server->daemon) {
        http_server_stop(server);
        return NULL;
    }
    return server;
}

void http_server_stop(struct http_server *server)
{
    store_cancel_reads(server->service.store);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    connections_destroy(server->service.connections);
    sem_destroy(&server->service.ingest_slots);
    sem_destroy(&server->service.query_slots);
    free(server);
}
