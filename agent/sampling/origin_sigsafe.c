#include "sampling/origin.h"

#include "hotspot/java_thread.h"
#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "sampling/requests.h"

struct sampled_calls sampled_calls;

int64_t origin_java_id(const struct thread *thread)
{
    JNIEnv *jni = thread ? thread->jni : NULL;
    if (!jni)
        return 0;
    const int64_t mounted = walker.uses_tables ? java_thread_mounted_id(java_thread_of(jni)) : 0;
    return mounted ? mounted : thread->java_id;
}

static void raise_to(_Atomic int64_t *mark, int64_t value)
{
    int64_t known = *mark;
    while (known < value && !atomic_compare_exchange_weak(mark, &known, value)) {
    }
}

struct origin origin_of_java_id(int64_t java_id)
{
    const struct request_binding binding = request_of_thread(java_id);
    struct origin origin = {.request = binding.request, .endpoint = binding.endpoint};
    if (origin.request) {
        origin.java_id = java_id;
        raise_to(&sampled_calls.requests[origin.request % SAMPLED_MARKS], (int64_t)origin.request);
    }
    if (java_id && sampled_calls.times_methods) {
        origin.java_id = java_id;
        origin.nanos = jp_clock_nanos(CLOCK_MONOTONIC);
        raise_to(&sampled_calls.threads[(uint64_t)java_id % SAMPLED_MARKS], origin.nanos);
    }
    return origin;
}

struct origin origin_of(const struct thread *thread)
{
    if (!requests_seen && !sampled_calls.times_methods)
        return (struct origin){0};
    return origin_of_java_id(origin_java_id(thread));
}
