#include "sampling/origin.h"

#include "hotspot/java_thread.h"
#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "sampling/requests.h"
#include "support/chance.h"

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

static struct origin origin_mark(struct origin origin)
{
    if (origin.request)
        raise_to(&sampled_calls.requests[origin.request % SAMPLED_MARKS], (int64_t)origin.request);
    if (origin.nanos)
        raise_to(&sampled_calls.threads[(uint64_t)origin.java_id % SAMPLED_MARKS], origin.nanos);
    return origin;
}

static struct origin read_origin(int64_t java_id)
{
    const struct request_binding binding = request_of_thread(java_id);
    const bool needs_time = java_id && sampled_calls.times_methods;
    return (struct origin){.java_id = binding.request || needs_time ? java_id : 0,
                           .nanos = needs_time ? jp_clock_nanos(CLOCK_MONOTONIC) : 0,
                           .request = binding.request,
                           .endpoint = binding.endpoint};
}

struct origin origin_unmarked(const struct thread *thread)
{
    if (!requests_seen && !sampled_calls.times_methods)
        return (struct origin){0};
    return read_origin(origin_java_id(thread));
}

struct origin origin_of(const struct thread *thread)
{
    return origin_mark(origin_unmarked(thread));
}

struct origin origin_of_java_id(int64_t java_id)
{
    return origin_mark(read_origin(java_id));
}

struct origin origin_thin(struct origin origin, uint64_t weight, uint64_t least)
{
    static _Atomic uint64_t draws;
    if (!origin.java_id || weight == 0)
        return origin_without_call(origin);
    const uint32_t before = origin.halvings;
    while (weight << origin.halvings < least)
        origin.halvings++;
    const uint64_t odds = UINT64_C(1) << (origin.halvings - before);
    const bool is_kept = odds == 1 || chance_draw(&draws) * (double)odds < 1;
    return is_kept ? origin_mark(origin) : origin_without_call(origin);
}
