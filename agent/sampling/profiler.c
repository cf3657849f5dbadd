#include "sampling/profiler.h"

struct bell poll_bell;
