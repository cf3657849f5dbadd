#include "integrations/integrations.h"
#include "sampling/profiler.h"

static bool is_wanted(const struct options *options)
{
    return false;
}

const struct hook_set spark_driver_hooks = {.name = "spark_driver", .is_wanted = is_wanted};
const struct hook_set spark_code_hooks = {.name = "spark_codegen", .is_wanted = is_wanted};
const struct profiler spark_stages_profiler = {.name = "spark_stages"};
