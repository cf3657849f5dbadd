#include "request.h"

#include "bounds.h"
#include "connections.h"
#include "jvmpulse/clock.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define BODY_STEP_BYTES ((size_t)64 * 1024)

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

void request_drop_body(struct request *request)
{
    if (request->body.data)
        munmap(request->body.data, request->body.mapped);
    atomic_fetch_sub(&request->service->pending_bytes, request->body.size);
    request->body = (struct body){0};
}

static bool append(struct body *body, const char *bytes, size_t size)
{
    const size_t needed = body->size + size;
    if (!body->data || needed >= body->mapped) {
        const size_t mapped =
            (needed + needed / 8) / BODY_STEP_BYTES * BODY_STEP_BYTES + BODY_STEP_BYTES;
        void *data = body->data ? mremap(body->data, body->mapped, mapped, MREMAP_MAYMOVE)
                                : mmap(NULL, mapped, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (data == MAP_FAILED)
            return false;
        body->data = data;
        body->mapped = mapped;
    }
    memcpy(body->data + body->size, bytes, size);
    body->size = needed;
    return true;
}

static enum body_state keep(struct request *request, const char *bytes, size_t size)
{
    atomic_size_t *pending = &request->service->pending_bytes;
    if (atomic_fetch_add(pending, size) + size <= HTTP_MAX_PENDING_BYTES &&
        append(&request->body, bytes, size))
        return BODY_COMPLETE;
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

bool request_take_slot(sem_t *slots, struct MHD_Connection *wanted_by)
{
    const int64_t deadline = jp_monotonic_nanos() + HTTP_SLOT_WAIT_SECONDS * JP_NANOS_PER_SECOND;
    /* A wait that starts anew loses its place in the queue, so only a watched one is cut short. */
    const int64_t step = wanted_by ? HTTP_CLIENT_CHECK_MILLIS * JP_NANOS_PER_MILLI
                                   : HTTP_SLOT_WAIT_SECONDS * JP_NANOS_PER_SECOND;
    do {
        const struct timespec until = jp_timespec(jp_clock_nanos(CLOCK_REALTIME) + step);
        if (TEMP_FAILURE_RETRY(sem_timedwait(slots, &until)) == 0)
            return true;
    } while (wanted_by && !connection_was_left(wanted_by, true) && jp_monotonic_nanos() < deadline);
    return false;
}
