#include "jvmpulse/clock.h"

int64_t jp_clock_nanos(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        return -1;
    return now.tv_sec * JP_NANOS_PER_SECOND + now.tv_nsec;
}

int64_t jp_monotonic_nanos(void)
{
    return jp_clock_nanos(CLOCK_MONOTONIC);
}

int64_t jp_epoch_millis(void)
{
    return jp_clock_nanos(CLOCK_REALTIME) / JP_NANOS_PER_MILLI;
}

struct timespec jp_timespec(int64_t nanos)
{
    return (struct timespec){nanos / JP_NANOS_PER_SECOND, nanos % JP_NANOS_PER_SECOND};
}
