#include "profilers/profiler.h"

#include "profilers/metrics/metrics.h"

const struct profiler *const profilers[] = {
    &metrics_profiler,
    NULL,
};
