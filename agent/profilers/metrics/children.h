/* The memory of the process's descendants, such as Python workers. */
#pragma once

#include "profilers/metrics/allowance.h"

#include <jansson.h>

/* Adds `children` to a CpuAndMemory record if there are any. */
void children_describe(json_t *record, enum urgency urgency);
