/* Finds HotSpot's MemoryPool and GCMemoryManager objects, and checks that they are as expected. */
#pragma once

#include "profilers/metrics/memory_service.h"

enum pool_type {
    POOL_HEAP = 1,
    POOL_NON_HEAP = 2
};

/* The start of MemoryPool, in services/memoryPool.hpp. It is the same from JDK 8 to 25. */
struct memory_pool {
    uintptr_t vtable;
    const char *name;
    int32_t type;
    size_t initial_size;
    size_t max_size;
    bool available_for_allocation;
    uintptr_t managers[5];
    int32_t manager_count;
    struct memory_usage peak;
};

/* A stretch of GCMemoryManager: _num_collections, and the counter of _accumulated_timer. */
struct collection_totals {
    int64_t count;
    int64_t nanos;
};

/* All that it points to lives as long as the JVM. */
struct memory_layout {
    size_t pool_count;
    size_t collector_count;
    struct {
        const volatile struct memory_pool *object;
        /* The virtual get_memory_usage(). The C++ ABI passes `this` and this result as C does. */
        struct memory_usage (*get_usage)(const volatile struct memory_pool *);
    } pools[MEMORY_SERVICE_MAX];
    struct {
        const char *name;
        const volatile struct collection_totals *totals;
    } collectors[MEMORY_SERVICE_MAX];
};

/*
 * Takes a few milliseconds. Returns 0, -ENOTSUP if anything is not as expected, or another negative
 * errno if it could not search.
 */
int memory_layout_find(struct memory_layout *out);
