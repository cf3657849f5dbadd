/* Waits with a monotonic deadline. A step of the wall clock cannot lengthen one for a condition. */
#pragma once

#include "jvmpulse/clock.h"

#include <pthread.h>
#include <stdbool.h>

static inline void wait_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* `deadline` is on jp_monotonic_nanos(). Returns false once it has passed; may return early. */
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline)
{
    const struct timespec until = jp_timespec(deadline);
    return pthread_cond_timedwait(condition, lock, &until) == 0;
}

/* For a report, which cannot wait for a holder that is stuck. Tells whether it has the lock. */
static inline bool wait_briefly_for(pthread_mutex_t *lock)
{
    const struct timespec until =
        jp_timespec(jp_clock_nanos(CLOCK_REALTIME) + 100 * JP_NANOS_PER_MILLI);
    return pthread_mutex_timedlock(lock, &until) == 0;
}

/* False if the lock was not to be had by then. The C library times this by the wall clock. */
static inline bool lock_until(pthread_mutex_t *lock, int64_t deadline)
{
    const struct timespec until =
        jp_timespec(jp_clock_nanos(CLOCK_REALTIME) + deadline - jp_monotonic_nanos());
    return pthread_mutex_timedlock(lock, &until) == 0;
}
