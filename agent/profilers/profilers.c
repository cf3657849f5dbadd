#include "profilers/profiler.h"

#include "profilers/budget.h"
#include "profilers/methods/methods.h"
#include "profilers/metrics/metrics.h"
#include "profilers/sampling.h"

const struct profiler *const profilers[] = {
    &metrics_profiler, &methods_profiler, &budget_profiler,
    &walks_profiler,   &cpu_profiler,     &wall_profiler,
    &lock_profiler,    &alloc_profiler,   NULL,
};
