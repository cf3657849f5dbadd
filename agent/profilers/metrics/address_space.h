/*
 * The process's mappings, and which of their pages count in its RSS. It reads /proc/self/pagemap
 * and not smaps, which cannot leave out a mapping or tell apart two that the kernel has merged. The
 * kernel then holds the lock on the address space for 2 MiB of it at a time.
 */
#pragma once

#include "hotspot/libjvm_data.h"
#include "jvmpulse/buffer.h"

#include <sys/types.h>

enum mapping_kind {
    MAPPING_ANONYMOUS,
    MAPPING_BREAK,        /* What brk() has given. */
    MAPPING_FIRST_STACK,  /* That of the process's first thread. */
    MAPPING_INACCESSIBLE, /* Anonymous: a guard, or space that is only reserved. */
    MAPPING_PRIVATE_FILE, /* Its pages become anonymous when they are written. */
    MAPPING_ZGC_HEAP,
    MAPPING_SHARED_MEMORY,
    MAPPING_OTHER, /* Has no anonymous page that counts in RSS. */
};

struct mapping {
    struct address_range range;
    enum mapping_kind kind;
};

struct address_space {
    struct jp_buffer mappings; /* Of struct mapping, in rising order. */
    int pagemap;
    size_t page_size;
    uint64_t own_page; /* The bits that pagemap has for an anonymous page of this process. */
    bool failed;       /* Some pages could not be read. */
    /*
     * A resident page is slow to read. While this is set, a block of 2 MiB whose first and last
     * pages count is taken to be full, so a result may be too high but never too low.
     */
    bool skims;
    bool has_skimmed;
};

/* Returns 0 or negative errno. Close it either way. */
int address_space_open(struct address_space *space);
void address_space_close(struct address_space *space);

/* The mapping that holds the address, or NULL. */
const struct mapping *address_space_find(const struct address_space *space, uintptr_t address);

/* These take ranges of whole pages, and give bytes. */
int64_t address_space_anonymous(struct address_space *space, struct address_range range);
int64_t address_space_shared(struct address_space *space, struct address_range range);

/* As address_space_anonymous(), and sets bit i of `pages` if the range's page i counted. */
int64_t address_space_mark(struct address_space *space, struct address_range range,
                           uint64_t *pages);

static inline bool page_is_marked(const uint64_t *pages, size_t page)
{
    return pages[page / 64] >> page % 64 & 1;
}

static inline size_t range_size(struct address_range range)
{
    return range.end - range.begin;
}
