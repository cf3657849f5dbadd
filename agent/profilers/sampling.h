/* The profilers that yield Profile records. */
#pragma once

#include "profilers/profiler.h"

extern const struct profiler walks_profiler;
extern const struct profiler cpu_profiler;
extern const struct profiler wall_profiler;
extern const struct profiler lock_profiler;
extern const struct profiler alloc_profiler;
