/* The ProcessInfo, CpuAndMemory, IO and ThreadInfo records. */
#pragma once

#include "profilers/profiler.h"

extern const struct profiler metrics_profiler;
