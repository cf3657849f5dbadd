/*
 * Where HotSpot has reserved memory, and for what. It only reads the JVM's structures, under the
 * fault guard: it enters no JVM, takes no lock and needs no Native Memory Tracking.
 */
#pragma once

#include "profilers/metrics/address_space.h"

enum jvm_use {
    JVM_HEAP,
    JVM_METASPACE,
    JVM_CODE,
    JVM_GC,
    JVM_USES
};

/*
 * Once, before the next one. Searches libjvm's data for a few milliseconds, and takes the dynamic
 * linker's lock.
 */
void jvm_regions_locate(const struct address_space *space);

/* Tells of each region, in no order. They may overlap, and need not begin or end with a page. */
void jvm_regions_visit(void (*visit)(void *context, enum jvm_use use, struct address_range range),
                       void *context);

/* How many times ZGC maps each page of its heap. */
int jvm_regions_heap_views(void);
