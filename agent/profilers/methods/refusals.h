/* The methods that a pattern matched and that run unchanged. Any thread may call these. */
#pragma once

#include <jansson.h>

/*
 * Counts the method, and only once if there is room to list it. `method` ends with its descriptor,
 * and `reason` is a literal.
 */
void refusals_add(const char *method, const char *reason);

/* AgentStatus's `untimed`. */
json_t *refusals_describe(void);
