/* Times the methods that `methods=` names: MethodLatency and MethodDuration records. Counts the
 * values that `arguments=` names: MethodArgument records. */
#pragma once

#include "profilers/profiler.h"

extern const struct profiler methods_profiler;
