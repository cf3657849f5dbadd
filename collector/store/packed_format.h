/*
 * The stored bytes of packing.h. Parts and stacks are packed columns; see support/columns.h. A
 * head ends in the weight and the count of each label set, as numbers of the same form.
 *
 * A dictionary numbers frames, and locations, which are a frame and a line. Location 0 is the root.
 * Each location lists its callees, which are locations, in the order in which they were first seen:
 *
 *     location       callees
 *     0  root        1
 *     1  main:10     2, 3
 *     2  read:3
 *     3  parse:7     2
 *
 * A node is stored as its place among the callees of its parent's location. With this dictionary
 * the stack main:10, parse:7, read:3 is 0, 1, 0.
 *
 * Nothing in a dictionary is ever changed or renumbered, so a record reads the same with any number
 * of later parts.
 */
#pragma once

#include "support/columns.h"

/* A part adds frames, and then calls. Each call has an entry in CALLERS and in CALLEES. */
enum part_column {
    PART_FRAMES,  /* For each new frame: its type's letter, its name and a NUL. */
    PART_CALLERS, /* A location + 1; or 0 for the callee of the call before, at first the root. */
    PART_CALLEES, /* A location; or 0 for a new one, which has an entry in the next two. */
    PART_LOCATION_FRAMES, /* A frame + 1; or 0 for the lowest that no location has had. */
    PART_LOCATION_LINES,
    PART_COLUMNS,
};

/*
 * A node is usual if its parent is the node before it, and it is that parent's first callee. The
 * record's frames are not listed: they are those of its nodes, in the order of their first use.
 */
enum stacks_column {
    STACKS_SIZES,   /* How many frames, nodes without the root, and samples there are. */
    STACKS_RUNS,    /* How many usual nodes come before each other node, and after the last. */
    STACKS_CALLEES, /* For each other node: twice its place among the callees, + 1 if it jumps. */
    STACKS_JUMPS,   /* For each that jumps: its own number less its parent's. */
    STACKS_LEAVES,  /* For each sample: its node less that of the sample before, signed. */
    STACKS_LABEL_SETS,
    STACKS_COUNTS,
    STACKS_WEIGHTS, /* The weight less the count times the record's period, signed. */
    STACKS_COLUMNS,
};

/* Signed numbers are differences modulo 2^64, and are stored in the order 0, -1, 1, -2, ... */
static inline uint64_t fold_sign(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unfold_sign(uint64_t stored)
{
    return stored >> 1 ^ -(stored & 1);
}
