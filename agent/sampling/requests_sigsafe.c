#include "sampling/requests.h"

struct request_place request_places[REQUEST_BINDINGS];
_Atomic bool requests_seen;
_Atomic uint64_t unbound_requests;

int request_find(int64_t java_id)
{
    const int reach = request_places[request_place(java_id, 0)].displaced ? REQUEST_REACH : 1;
    for (int step = 0; java_id && step < reach; step++)
        if (request_places[request_place(java_id, step)].java_id == java_id)
            return request_place(java_id, step);
    return -1;
}

struct request_binding request_at(int place)
{
    const struct request_place *at = &request_places[place];
    struct request_binding binding = {.java_id = at->java_id};
    binding.request = at->request;
    binding.endpoint = at->endpoint;
    const bool is_whole =
        binding.request && at->request == binding.request && at->java_id == binding.java_id;
    return is_whole ? binding : (struct request_binding){0};
}

struct request_binding request_of_thread(int64_t java_id)
{
    const int place = requests_seen ? request_find(java_id) : -1;
    const struct request_binding binding =
        place < 0 ? (struct request_binding){0} : request_at(place);
    return binding.java_id == java_id ? binding : (struct request_binding){0};
}
