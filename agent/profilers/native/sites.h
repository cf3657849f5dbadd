/*
 * The stacks and labels of the native memory that is held. A site is counted by reference, and
 * equal ones are mostly shared. Its bytes lie in a chain of pieces from one preallocated pool.
 * Nothing here takes a lock or allocates.
 */
#pragma once

#include "sampling/table.h"

/* Stands for the stacks that found no room. It needs no references. */
#define SITE_NO_ROOM 0
#define SITE_BITS 16
#define SITE_PIECE_BYTES 256

/* `memory` is zeros, and has room for `count` pieces: at least 2 and at most 2^SITE_BITS. */
void sites_init(void *memory, uint32_t count);

/* Keeps the sample's stack, labels and endpoint. The caller owns one reference. */
uint32_t site_add(const struct sample *sample);

/* False if the site is gone. Its number may also have passed to another since it was read. */
bool site_acquire(uint32_t site);
void site_release(uint32_t site);

/* Fills in all but the weight and the count. `frames` has room for STACK_MAX_DEPTH + 1. */
void site_read(uint32_t site, struct label_set *labels, struct frame *frames,
               struct sample *sample);

/* Notes that memory from this site's stack is freed where no hook sees it. */
void site_distrust(uint32_t site);
bool site_is_trusted(uint32_t site);

/* The share of the pool that is in use. */
double sites_fullness(void);
/* The most pieces that have been in use at once. Every site's number is lower. */
uint32_t sites_touched(void);
