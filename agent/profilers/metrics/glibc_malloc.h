/*
 * What glibc's malloc has resident, and how much of that is free. mallinfo2() would stop each arena
 * while it walks the free lists, and cannot tell which pages are resident. So this reads malloc's
 * structures under the fault guard, takes no lock, and checks each step.
 */
#pragma once

#include "profilers/metrics/address_space.h"

/* Starts as {.space}. */
struct glibc_malloc {
    struct address_space *space;
    struct jp_buffer heaps; /* The arenas' memory, in rising order. */
    int64_t arena_bytes;    /* Resident, as is the next. */
    int64_t block_bytes;    /* Of the large blocks that have mappings of their own. */
};

/* Once, before the others. Takes the dynamic linker's lock. */
void glibc_malloc_locate(void);

/*
 * Adds what malloc has in a range of one mapping, and returns the range's other resident bytes.
 * Ranges come in rising order.
 */
int64_t glibc_malloc_add(struct glibc_malloc *found, struct mapping mapping);

/*
 * The resident bytes of the free chunks in the arenas that were added. -E2BIG if there are more
 * than `chunks_max`, and -ENOTSUP if the arenas are not laid out as expected.
 */
int64_t glibc_malloc_free_bytes(const struct glibc_malloc *found, size_t chunks_max);

void glibc_malloc_end(struct glibc_malloc *found);
