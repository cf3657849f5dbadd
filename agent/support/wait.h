/* Waits that a step of the wall clock cannot lengthen. */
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
