#include "sampling/requests.h"

#include "jvm/jvm.h"
#include "sampling/labels.h"
#include "support/cost.h"

#include <pthread.h>

/* An entry is written once, under the lock, before `last_endpoint` reaches it. */
static const char *names[ENDPOINT_IDS] = {[ENDPOINT_OTHER] = LABEL_OTHER};
static _Atomic uint32_t last_endpoint = ENDPOINT_OTHER;
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;

static uint32_t find_or_add(const char *name, size_t size)
{
    for (uint32_t id = ENDPOINT_OTHER; id <= last_endpoint; id++)
        if (strncmp(names[id], name, size) == 0 && names[id][size] == '\0')
            return id;
    const uint32_t id = last_endpoint + 1;
    if (id == ENDPOINT_IDS || !(names[id] = strndup(name, size)))
        return ENDPOINT_OTHER;
    cost_add_memory((int64_t)size);
    last_endpoint = id;
    return id;
}

uint32_t endpoint_named(const char *name)
{
    size_t size = strnlen(name, ENDPOINT_NAME_SIZE - 1);
    while (size > 0 && jvm_continues_character(name + size))
        size--;
    pthread_mutex_lock(&names_lock);
    const uint32_t id = find_or_add(name, size);
    pthread_mutex_unlock(&names_lock);
    return id;
}

const char *endpoint_name(uint32_t endpoint)
{
    return endpoint <= last_endpoint ? names[endpoint] : NULL;
}

uint32_t endpoint_last(void)
{
    return last_endpoint;
}

uint64_t request_new_id(void)
{
    static _Atomic uint64_t last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

static int claim_place(int64_t java_id)
{
    for (int step = 0; step < REQUEST_REACH; step++) {
        const int place = request_place(java_id, step);
        int64_t vacant = 0;
        if (request_places[place].java_id ||
            !atomic_compare_exchange_strong(&request_places[place].java_id, &vacant, java_id))
            continue;
        if (step > 0)
            request_places[request_place(java_id, 0)].displaced++;
        return place;
    }
    unbound_requests++;
    return -1;
}

int request_bind(int64_t java_id, uint64_t request, uint32_t endpoint)
{
    if (!requests_seen)
        requests_seen = true;
    int place = request_find(java_id);
    if (place < 0 && (place = claim_place(java_id)) < 0)
        return -1;
    /* Each store is a release for request_at(), which must not pair one request with another's
     * name.
     */
    struct request_place *own = &request_places[place];
    if (own->request != request)
        atomic_store_explicit(&own->request, 0, memory_order_release);
    atomic_store_explicit(&own->endpoint, endpoint, memory_order_release);
    atomic_store_explicit(&own->request, request, memory_order_release);
    return place;
}

void request_unbind(int64_t java_id)
{
    const int place = request_find(java_id);
    if (place < 0)
        return;
    atomic_store_explicit(&request_places[place].request, 0, memory_order_release);
    atomic_store_explicit(&request_places[place].java_id, 0, memory_order_release);
    if (place != request_place(java_id, 0))
        request_places[request_place(java_id, 0)].displaced--;
}
