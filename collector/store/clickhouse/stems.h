/*
 * A sample's stem is its stack up to the first path that is rare in its scope. Stems are few where
 * stacks are many, so ClickHouse sums them quickly; see stacks.c. Where a collector cuts decides
 * only a query's speed, never its answer, so collectors need not agree.
 */
#pragma once

#include "jvmpulse/model/block.h"

/* A stem is stored as its path's id, with this bit telling whether the stack goes on. */
#define STEM_GOES_ON UINT64_C(1)

/* A lossy memory of the paths that samples have lately taken. Any thread may use it. */
struct path_counts;

/* Freed by free(). */
struct path_counts *path_counts_create(void);

/*
 * Counts the profile's paths, whose ids are given by node. Sets `ends[n]` to the node where the
 * stem of a stack through n ends, or to n if it has not ended before. Returns 0 or -ENOMEM.
 */
int stems_cut(struct path_counts *counts, uint64_t scope, const struct jp_block *block,
              const uint64_t *ids, uint32_t *ends);
