#include "integrations/integrations.h"
#include "sampling/profiler.h"

const struct profiler spark_tasks_profiler = {.name = "spark_tasks"};
