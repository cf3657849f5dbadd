/*
 * Turns a chosen allocation into a holding, inside the hook. Before it pays for a walk of the stack
 * it may thin: it then keeps a sample only by chance, with a weight that makes up for the others.
 * All of it is signal-safe, and none of it keeps errno.
 */
#pragma once

#include "arch/arch.h"
#include "profilers/native/holdings.h"

/* Thinning of what arrives begins here, as a share of the room. */
#define CAPTURE_CROWDED 0.5

enum held_table {
    HELD_BLOCKS,
    HELD_REGIONS,
    HELD_TABLES
};

extern struct capture {
    _Atomic bool is_on;
    _Atomic bool thins_by_itself;               /* It does not wait for the overhead limit. */
    _Atomic uint64_t least_weight[HELD_TABLES]; /* To which what is held has been thinned. */
    /* An address in each. Their mappings are not the application's. 0 for glibc's allocator. */
    uintptr_t in_jvm;
    uintptr_t in_allocator;
} capture;

/* `at` is the caller of the hooked function. The result's weight is that of the whole block. */
struct holding capture_block(struct registers at, size_t size, uint64_t weight);
/* The result's weight is that of each page. */
struct holding capture_region(struct registers at, uint64_t pages);

/* About once a second. */
void capture_tick(void);

/* That of the table, or of the stacks that both share if they are fuller. */
double capture_fullness(enum held_table table);
