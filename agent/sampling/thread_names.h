/* The `thread` label of a thread that no integration knows. */
#pragma once

#include "jvm/threads.h"

/*
 * Drops the counters, UUIDs, ULIDs, hashes, addresses and timestamps from a name, so that the
 * threads of a pool share one label: `pool-1-thread-3` gives `pool-thread`.
 */
void thread_name_without_ids(const char *name, char label[THREAD_NAME_SIZE]);

/* Puts `*` in the place of each such number or identifier: `part-0042.log` gives `part-*.log`. */
void name_mask_ids(char *name);
