/* The garbage collector's pauses, for all who listen, and how full they leave the heap. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Both functions run on the JVM's own thread while the world is stopped, so they never wait. */
struct collection_listener {
    void (*start)(void);
    void (*finish)(void);
    struct collection_listener *next;
};

/* While the profilers load. May be called more than once, as may the next. */
void collections_load(void);

/* Once the JVM runs. False if it does not report its collections; the figures below are then 0. */
bool collections_follow(void);

/* Once for each listener, which then stays for good. It may first hear of a pause's finish. */
void collections_listen(struct collection_listener *listener);

/* The rest reads only memory, on any thread. */

/* Changes as a collection ends, or as a cycle of ZGC or Shenandoah begins. Under G1 that needs
 * perf counters. */
uint32_t collections_count(void);

/* By how much that count must rise until a whole collection has run. */
uint32_t collections_per_round(void);

/* The heap in use, as far as the collector has counted it; 0 if unknown. */
int64_t collections_heap_used(void);

/* The least that the heap held around the latest whole collection, or since; 0 if unknown. */
int64_t collections_heap_floor(void);

int64_t collections_heap_limit(void);
