/*
 * The sampled anonymous mappings. A holding's weight is for each page, so it stays true for what is
 * left of a mapping. Addresses are multiples of a page, and sizes are rounded up.
 */
#pragma once

#include "profilers/native/holdings.h"

#define REGION_SLOTS 1024

uint64_t region_pages(size_t size);

/* Takes over the reference. Without room it counts a loss. */
void region_add(uintptr_t address, size_t size, struct holding holding);

/* That of the region in which the address lies, with a reference of its own. */
struct holding region_copy(uintptr_t address);

/* Takes these pages out of every region. */
void regions_cut(uintptr_t address, size_t size);

/* Removes the regions that have been unmapped where no hook saw it. */
void regions_check(void);

void regions_visit(holding_visitor *visit, void *context);

double regions_fullness(void);
