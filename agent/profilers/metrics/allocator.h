/* Which malloc the process uses, and what jemalloc or tcmalloc says of itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum allocator {
    ALLOCATOR_UNKNOWN,
    ALLOCATOR_GLIBC,
    ALLOCATOR_JEMALLOC,
    ALLOCATOR_TCMALLOC
};

/* Both count pages that were given out and never touched, which are not resident. */
struct allocator_totals {
    int64_t in_use; /* With the allocator's own tables. */
    int64_t retained;
};

/* Once, before the next one. Takes the dynamic linker's lock. */
enum allocator allocator_identify(void);

/* Takes the allocator's locks, each for a moment. False if it does not say. */
bool allocator_read(struct allocator_totals *out);
