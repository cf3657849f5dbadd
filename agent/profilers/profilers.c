#include "profilers/profiler.h"

#define PROFILER_ADDRESS(name) &name##_profiler,

const struct profiler *const profilers[] = {EACH_PROFILER(PROFILER_ADDRESS) NULL};
