#include "stream.h"

#include "reply.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* A reply up to this size is complete before its status is chosen. */
#define HEAD_BYTES ((size_t)256 * 1024)
#define BLOCK_BYTES ((size_t)32 * 1024)

struct stream {
    struct stream_job job;
    pthread_t writer;
    bool running;
    FILE *write_end;
    int read_end;
    /* The writer's results, to be read after it is joined. */
    unsigned status;
    struct jp_error error;
    size_t head_size;
    char head[HEAD_BYTES];
};

static void *run_writer(void *argument)
{
    struct stream *stream = argument;
    stream->status = stream->job.write(stream->job.context, stream->write_end, &stream->error);
    if (fclose(stream->write_end) != 0 && stream->status == MHD_HTTP_OK) {
        stream->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
        jp_fail(&stream->error, -EIO, "cannot write the reply");
    }
    return NULL;
}

/* Closing the pipe first frees a writer that still has more to say. */
static bool finish(struct stream *stream)
{
    if (stream->running) {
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
    stream->job.release(stream->job.context);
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

/* Returns whether more may follow. */
static bool fill_head(struct stream *stream)
{
    while (stream->head_size < HEAD_BYTES) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(
            stream->read_end, stream->head + stream->head_size, HEAD_BYTES - stream->head_size));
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
    const ssize_t size =
        stream->running ? TEMP_FAILURE_RETRY(read(stream->read_end, block, capacity)) : 0;
    if (size > 0)
        return size;
    return finish(stream) && size == 0 ? MHD_CONTENT_READER_END_OF_STREAM
                                       : MHD_CONTENT_READER_END_WITH_ERROR;
}

static enum MHD_Result send_result(struct request *request, const char *content_type,
                                   const char *file_name, struct MHD_Response *response)
{
    char disposition[128];
    if (response && file_name) {
        snprintf(disposition, sizeof(disposition), "attachment; filename=\"%s\"", file_name);
        if (!MHD_add_response_header(response, "Content-Disposition", disposition)) {
            MHD_destroy_response(response);
            return MHD_NO;
        }
    }
    return reply_send(request, MHD_HTTP_OK, content_type, response);
}

static enum MHD_Result reply_whole(struct request *request, const char *content_type,
                                   struct stream *stream)
{
    enum MHD_Result result;
    if (finish(stream)) {
        struct MHD_Response *response =
            MHD_create_response_from_buffer(stream->head_size, stream->head, MHD_RESPMEM_MUST_COPY);
        if (response)
            stream->job.add_headers(stream->job.context, true, response);
        result = send_result(request, content_type, stream->job.file_name, response);
    } else {
        result = reply_error(request, stream->status, "%s", stream->error.text);
    }
    destroy(stream);
    return result;
}

enum MHD_Result stream_reply(struct request *request, const char *content_type,
                             const struct stream_job *job)
{
    struct stream *stream = calloc(1, sizeof(*stream));
    if (!stream) {
        job->release(job->context);
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    }
    stream->job = *job;
    const int cause = start(stream);
    if (cause != 0) {
        destroy(stream);
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "cannot start the query: %s",
                           strerror(cause));
    }
    if (!fill_head(stream))
        return reply_whole(request, content_type, stream);

    struct MHD_Response *response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES,
                                                                      read_block, stream, destroy);
    if (response)
        job->add_headers(job->context, false, response);
    else
        destroy(stream);
    return send_result(request, content_type, job->file_name, response);
}
