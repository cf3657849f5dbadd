/* Divides the resident memory among its uses. docs/memory.md says how each part is found. */
#pragma once

#include "profilers/metrics/allowance.h"

#include <jansson.h>

/* Finds where things are, unless it has. It takes the dynamic linker's lock. */
void rss_parts_prepare(void);

/*
 * Adds the fields of procfs_describe_memory() to a CpuAndMemory record, and `rssParts` as often as
 * its cost allows. With `is_fatal`, it takes no lock but those of plain allocations.
 */
void rss_parts_describe(json_t *record, enum urgency urgency, bool is_fatal);
