/* Clock readings as plain integers. All are signal-safe. */
#pragma once

#include <stdint.h>
#include <time.h>

#define JP_NANOS_PER_MILLI INT64_C(1000000)
#define JP_NANOS_PER_SECOND INT64_C(1000000000)

/* Returns -1 if the clock does not exist, as for the CPU clock of a thread that has ended. */
int64_t jp_clock_nanos(clockid_t clock);
int64_t jp_monotonic_nanos(void);
int64_t jp_epoch_millis(void);
struct timespec jp_timespec(int64_t nanos);
