#include "profilers/profiler.h"

#include "profilers/methods/methods.h"
#include "profilers/metrics/metrics.h"

const struct profiler *const profilers[] = {
    &metrics_profiler,
    &methods_profiler,
    NULL,
};
