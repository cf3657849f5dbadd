/*
 * HotSpot's memory pools and collectors, read from the C++ objects that stand behind the MXBeans.
 * No Java code runs and nothing is allocated on the Java heap. No two calls may run at once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MEMORY_SERVICE_MAX = 16 /* Of pools, and of managers. HotSpot has up to eight. */
};

/* HotSpot's MemoryUsage, in bytes. SIZE_MAX means undefined. */
struct memory_usage {
    size_t initial;
    size_t used;
    size_t committed;
    size_t max;
};

struct pool_reading {
    const char *name;
    bool is_heap;
    struct memory_usage usage;
    struct memory_usage peak;
};

struct collector_reading {
    const char *name;
    int64_t count;
    int64_t millis;
};

/* In the JVM's order. The names stay valid. */
struct memory_reading {
    size_t pool_count;
    size_t collector_count;
    struct pool_reading pools[MEMORY_SERVICE_MAX];
    struct collector_reading collectors[MEMORY_SERVICE_MAX];
};

/*
 * On a thread that is attached to the JVM; waits for the end of a pause. Returns 0, -ENOTSUP if
 * this JVM's objects are not as expected, or another negative errno if a later call may succeed.
 */
int memory_service_read(struct memory_reading *out);
