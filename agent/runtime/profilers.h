/* The list of all sources of records. */
#pragma once

#include "sampling/profiler.h"

/* Ends with NULL. */
extern const struct profiler *const profilers[];
