#include "profilers/profiler.h"

#define PROFILER_ADDRESS(name) &name##_profiler,

struct bell poll_bell;

const struct profiler *const profilers[] = {EACH_PROFILER(PROFILER_ADDRESS) NULL};
