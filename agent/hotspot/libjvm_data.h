/*
 * Searches libjvm's static variables for objects that HotSpot's exported tables do not describe,
 * and whose symbols a stripped library lacks. Any word there may point to memory that is being
 * freed, so follow pointers only through memory_copy().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct address_range {
    uintptr_t begin;
    uintptr_t end;
};

struct libjvm_ranges {
    struct address_range image;
    struct address_range code;
    struct address_range bss;
};

static inline bool range_holds(struct address_range range, uintptr_t address)
{
    return address >= range.begin && address < range.end;
}

/* False if the library is not among those loaded. */
bool libjvm_locate(struct libjvm_ranges *out);

/* Whether the value could be the address of an object on the C heap. */
bool libjvm_may_have_allocated(const struct libjvm_ranges *libjvm, uintptr_t address);

/*
 * Offers `take` the words of .bss, first those nearest to `origin`, or to the middle if that is 0.
 * Returns the address of the one that it took, or 0. Takes a few milliseconds.
 */
uintptr_t libjvm_scan(const struct libjvm_ranges *libjvm, uintptr_t origin,
                      bool (*take)(void *context, uintptr_t word), void *context);
