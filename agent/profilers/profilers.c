#include "profilers/profiler.h"

const struct profiler *const profilers[] = {
    &metrics_profiler, &methods_profiler, &overhead_limit_profiler,
    &sampler_profiler, &cpu_profiler,     &wall_profiler,
    &lock_profiler,    &alloc_profiler,   NULL,
};
