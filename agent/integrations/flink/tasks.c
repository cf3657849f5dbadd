#include "integrations/integrations.h"
#include "sampling/profiler.h"

const struct profiler flink_profiler = {.name = "flink"};
