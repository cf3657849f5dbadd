#include "request.h"

#include "bounds.h"

#include <errno.h>
#include <time.h>

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_drop_body(struct request *request)
{
    atomic_fetch_sub(&request->service->pending_bytes, request->body.size);
    jp_buffer_free(&request->body);
}

static enum body_state keep(struct request *request, const char *bytes, size_t size)
{
    atomic_size_t *pending = &request->service->pending_bytes;
    if (atomic_fetch_add(pending, size) + size <= HTTP_MAX_PENDING_BYTES) {
        jp_buffer_append(&request->body, bytes, size);
        if (!request->body.failed)
            return BODY_COMPLETE;
    }
    atomic_fetch_sub(pending, size);
    return BODY_NO_ROOM;
}

void request_receive(struct request *request, const char *bytes, size_t size)
{
    request->received_bytes += size;
    if (request->received_bytes > HTTP_MAX_BODY_BYTES)
        request->body_state = BODY_TOO_LARGE;
    if (request->body_state == BODY_COMPLETE)
        request->body_state = keep(request, bytes, size);
    if (request->body_state != BODY_COMPLETE)
        request_drop_body(request);
}

bool request_take_slot(sem_t *slots)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += HTTP_SLOT_WAIT_SECONDS;
    while (sem_timedwait(slots, &deadline) != 0) {
        if (errno != EINTR)
            return false;
    }
    return true;
}
