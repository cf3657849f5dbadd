/*
 * A thread writes a query's reply into a pipe while it is sent, so its size costs no memory. A
 * query that fails early gets a JSON error. One that fails after the reply has begun gets its
 * connection cut, so that no client takes a part for the whole. Meanwhile the connection's own
 * thread watches the client, and ends the query if that leaves.
 */
#include "bounds.h"
#include "connections.h"
#include "query/run.h"
#include "render/catalog.h"
#include "reply.h"
#include "routes.h"
#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* A reply up to this size is complete before its status is chosen. */
#define HEAD_BYTES ((size_t)256 * 1024)
#define BLOCK_BYTES ((size_t)32 * 1024)
/* Only counted, never sent. The number is nginx's. */
#define STATUS_CLIENT_LEFT 499

/* Owns its query, and one of the service's query slots. */
struct stream {
    struct service *service;
    struct MHD_Connection *connection;
    struct query *query;
    pthread_t writer;
    bool running;
    bool was_left;
    FILE *write_end;
    int read_end;
    /* The writer's results, to be read after it is joined. */
    unsigned status;
    struct jp_error error;
    size_t head_size;
    char head[HEAD_BYTES];
};

struct parameters {
    struct query_parameter items[HTTP_MAX_PARAMETERS];
    size_t count;
    bool too_many;
    bool has_nul;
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

/* Its writes fail once the client is gone. */
static void *run_writer(void *argument)
{
    struct stream *stream = argument;
    struct source *source = NULL;
    int result = store_open_source(stream->service->store, &source, &stream->error);
    if (result == 0)
        result = query_answer(stream->query, source, stream->write_end, &stream->error);
    store_close_source(stream->service->store, source);
    stream->status = result == 0 ? MHD_HTTP_OK : status_for(result);
    if (fclose(stream->write_end) != 0 && stream->status == MHD_HTTP_OK) {
        stream->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
        jp_fail(&stream->error, -EIO, "cannot write the reply");
    }
    return NULL;
}

/* A writer that has not closed its end yet is stopped, whether it is reading or writing. */
static bool finish(struct stream *stream)
{
    if (stream->running) {
        stream->query->limits.abandoned = true;
        close(stream->read_end);
        pthread_join(stream->writer, NULL);
        stream->running = false;
    }
    return stream->status == MHD_HTTP_OK;
}

static void destroy(void *argument)
{
    struct stream *stream = argument;
    finish(stream);
    sem_post(&stream->service->query_slots);
    query_destroy(stream->query);
    free(stream);
}

static int start(struct stream *stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    stream->read_end = ends[0];
    stream->write_end = fdopen(ends[1], "w");
    const int cause =
        stream->write_end ? pthread_create(&stream->writer, NULL, run_writer, stream) : ENOMEM;
    stream->running = cause == 0;
    if (cause != 0) {
        close(ends[0]);
        if (stream->write_end)
            (void)fclose(stream->write_end);
        else
            close(ends[1]);
    }
    return cause;
}

/* As read(), from the writer. It fails if the client leaves during the wait. */
static ssize_t read_reply(struct stream *stream, char *bytes, size_t capacity)
{
    struct pollfd writer = {.fd = stream->read_end, .events = POLLIN};
    while (TEMP_FAILURE_RETRY(poll(&writer, 1, HTTP_CLIENT_CHECK_MILLIS)) == 0) {
        int free_slots;
        sem_getvalue(&stream->service->query_slots, &free_slots);
        stream->was_left = connection_was_left(stream->connection, free_slots <= 0);
        if (stream->was_left)
            return -1;
    }
    return TEMP_FAILURE_RETRY(read(stream->read_end, bytes, capacity));
}

/* Returns whether more may follow. */
static bool fill_head(struct stream *stream)
{
    while (stream->head_size < HEAD_BYTES) {
        const ssize_t size =
            read_reply(stream, stream->head + stream->head_size, HEAD_BYTES - stream->head_size);
        if (size <= 0)
            return false;
        stream->head_size += (size_t)size;
    }
    return true;
}

static ssize_t read_block(void *argument, uint64_t position, char *block, size_t capacity)
{
    struct stream *stream = argument;
    if (position < stream->head_size) {
        const size_t size = JP_MIN(capacity, stream->head_size - position);
        memcpy(block, stream->head + position, size);
        return (ssize_t)size;
    }
    const ssize_t size = stream->running ? read_reply(stream, block, capacity) : 0;
    if (size > 0)
        return size;
    return finish(stream) && size == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                                       : MHD_CONTENT_READER_END_WITH_ERROR;
}

static enum MHD_Result send_result(struct request *request, const struct query_format *format,
                                   const char *notice, struct MHD_Response *response)
{
    if (response && notice)
        MHD_add_response_header(response, QUERY_NOTICE_HEADER, notice);
    if (response && format->file_name) {
        char disposition[128];
        snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"",
                 format->file_name);
        if (!MHD_add_response_header(response, "Content-Disposition", disposition)) {
            MHD_destroy_response(response);
            return MHD_NO;
        }
    }
    return reply_send(request, MHD_HTTP_OK, format->content_type, response);
}

static enum MHD_Result hang_up(struct request *request)
{
    metrics_count_reply(&request->service->metrics, request->route, STATUS_CLIENT_LEFT);
    return MHD_NO;
}

static enum MHD_Result reply_whole(struct request *request, struct stream *stream)
{
    const bool succeeded = finish(stream);
    if (stream->was_left)
        return hang_up(request);
    if (!succeeded)
        return reply_error(request, stream->status, "%s", stream->error.text);
    return send_result(
        request, stream->query->format, query_notice(stream->query),
        MHD_create_response_from_buffer(stream->head_size, stream->head, MHD_RESPMEM_MUST_COPY));
}

/* Takes over the stream. Its writer may still run, so only part of the notice is known. */
static enum MHD_Result reply_in_blocks(struct request *request, struct stream *stream)
{
    struct MHD_Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES,
                                                                      read_block, stream, destroy);
    if (!response) {
        destroy(stream);
        return MHD_NO;
    }
    struct jp_error remarks;
    return send_result(request, stream->query->format, query_remarks(stream->query, &remarks),
                       response);
}

enum MHD_Result queries_answer(struct request *request)
{
    struct query *query = NULL;
    struct jp_error error;
    const int result = parse(request, &query, &error);
    if (!query)
        return reply_error(request, status_for(result), "%s", error.text);

    struct stream *stream = calloc(1, sizeof(*stream));
    if (!stream || !request_take_slot(&request->service->query_slots, request->connection)) {
        free(stream);
        query_destroy(query);
        if (connection_was_left(request->connection, false))
            return hang_up(request);
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "the collector is busy, at its limit of %u queries; try again",
                           HTTP_QUERY_SLOTS);
    }
    stream->service = request->service;
    stream->connection = request->connection;
    stream->query = query;
    const int cause = start(stream);
    if (cause == 0 && fill_head(stream))
        return reply_in_blocks(request, stream);
    const enum MHD_Result sent = cause == 0
                                     ? reply_whole(request, stream)
                                     : reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                                                   "cannot start the query: %s", strerror(cause));
    destroy(stream);
    return sent;
}
