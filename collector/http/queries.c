#include "bounds.h"
#include "query/run.h"
#include "render/catalog.h"
#include "reply.h"
#include "routes.h"
#include "store/store.h"
#include "stream.h"

#include <errno.h>
#include <string.h>

struct parameters {
    struct query_parameter items[HTTP_MAX_PARAMETERS];
    size_t count;
    bool too_many;
    bool has_nul;
};

struct running_query {
    struct service *service;
    struct query *query;
};

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     size_t name_size, const char *value, size_t value_size)
{
    struct parameters *parameters = context;
    if (name_size == 0 && !value)
        return MHD_YES;
    parameters->has_nul |= strlen(name) != name_size || (value && strlen(value) != value_size);
    parameters->too_many = parameters->count == HTTP_MAX_PARAMETERS;
    if (parameters->too_many)
        return MHD_NO;
    parameters->items[parameters->count++] = (struct query_parameter){name, value};
    return MHD_YES;
}

static int parse(struct request *request, struct query **out, struct jp_error *error)
{
    struct parameters parameters = {0};
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter,
                                &parameters);
    if (parameters.too_many)
        return jp_fail(error, -E2BIG, "the query is over the limit of %d parameters",
                       HTTP_MAX_PARAMETERS);
    if (parameters.has_nul)
        return jp_fail(error, -EINVAL, "a parameter holds a NUL character");
    const char *name = strrchr(request->path, '/') + 1;
    return query_parse(query_catalog, name, parameters.items, parameters.count, QUERY_FROM_HTTP,
                       out, error);
}

static unsigned status_for(int result)
{
    switch (-result) {
    case EINVAL:
    case E2BIG:
        return MHD_HTTP_BAD_REQUEST;
    case EAGAIN:
    case ENOMEM:
    case ECANCELED:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static unsigned run(void *context, FILE *out, struct jp_error *error)
{
    const struct running_query *running = context;
    struct source *source = NULL;
    int result = store_open_source(running->service->store, &source, error);
    if (result == 0)
        result = query_answer(running->query, source, out, error);
    store_close_source(running->service->store, source);
    return result == 0 ? MHD_HTTP_OK : status_for(result);
}

static void add_notice(void *context, bool finished, struct MHD_Response *response)
{
    const struct query *query = ((struct running_query *)context)->query;
    struct jp_error skipped;
    const char *notice = finished ? query_notice(query) : query_skipped(query, &skipped);
    if (notice)
        MHD_add_response_header(response, QUERY_NOTICE_HEADER, notice);
}

static void release(void *context)
{
    struct running_query *running = context;
    sem_post(&running->service->query_slots);
    query_destroy(running->query);
    free(running);
}

enum MHD_Result queries_answer(struct request *request)
{
    struct query *query = NULL;
    struct jp_error error;
    const int result = parse(request, &query, &error);
    if (!query)
        return reply_error(request, status_for(result), "%s", error.text);

    struct running_query *running = malloc(sizeof(*running));
    if (!running || !request_take_slot(&request->service->query_slots)) {
        free(running);
        query_destroy(query);
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "the collector is busy, at its limit of %u queries; try again",
                           HTTP_QUERY_SLOTS);
    }
    *running = (struct running_query){request->service, query};
    const struct stream_job job = {
        .write = run,
        .add_headers = add_notice,
        .release = release,
        .context = running,
        .file_name = query->format->file_name,
    };
    return stream_reply(request, query->format->content_type, &job);
}
