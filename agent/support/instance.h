/* Keeps two agents, which would count everything twice, out of one process. */
#pragma once

#include <stdbool.h>

/* False if this library, or a copy of it at another path, has claimed the process before. */
bool instance_claim(void);

/* A symbol of the other copy that has claimed the process, or NULL if none has. */
void *instance_other_symbol(const char *name);
