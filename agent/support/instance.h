/* Keeps two agents, which would count everything twice, out of one process. */
#pragma once

#include <stdbool.h>

/* False if this library, or a copy of it at another path, has claimed the process before. */
bool instance_claim(void);
