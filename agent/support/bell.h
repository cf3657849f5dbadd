/* Wakes a thread from anywhere, a signal handler too. */
#pragma once

#include "jvmpulse/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

struct bell {
    _Atomic uint32_t rung;
};

static inline void bell_ring(struct bell *bell)
{
    bell->rung = 1;
    syscall(SYS_futex, &bell->rung, FUTEX_WAKE_PRIVATE, 1);
}

/* For one thread. Returns at the deadline, or once the bell has rung since the last return. */
static inline void bell_await(struct bell *bell, int64_t monotonic_deadline)
{
    const struct timespec until = jp_timespec(monotonic_deadline);
    while (!atomic_exchange(&bell->rung, 0))
        if (syscall(SYS_futex, &bell->rung, FUTEX_WAIT_BITSET_PRIVATE, 0, &until, NULL,
                    FUTEX_BITSET_MATCH_ANY) != 0 &&
            errno != EINTR && errno != EAGAIN)
            return;
}
