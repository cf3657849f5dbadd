/*
 * Sketches let a flame graph be summed without decoding its records.
 *
 * Most stacks occur once, so a dictionary of all of them would grow as fast as the records do. An
 * outline holds only the paths from the root that keep recurring. A record's sketch says, for each
 * sample, where its stack leaves the outline and by which frame. sketch_sum.h reads them.
 *
 * Both are stored formats. An outline is the concatenation of its parts, which have, with numbers
 * as varints (seven bits to a byte, lowest first; the high bit says that another byte follows):
 *   the number of new texts, and each with its NUL: a frame's type and name, or a label set's JSON
 *   for each new node: its parent and its frame's text. Nodes count from 1; 0 is the root.
 */
#pragma once

#include "connection.h"
#include "jvmpulse/intern.h"

/*
 * The stored form of a sketch: the divisor of its weights in 8 bytes, each field's width in bytes,
 * a row of fields for each sample, and 8 zeros. Numbers have their lowest byte first. With fixed
 * widths and that padding, reading a field is one load and no branch.
 */
enum sketch_field {
    SKETCH_NODE,
    /* 0 if the stack ends at the node. Or twice (the next frame's text + 1), + 1 if more follow. */
    SKETCH_EXIT,
    SKETCH_LABEL_SET,
    SKETCH_WEIGHT,
    SKETCH_COUNT,
    SKETCH_FIELDS,
};

#define SKETCH_WORD_BYTES sizeof(uint64_t)
#define SKETCH_HEADER_BYTES (SKETCH_WORD_BYTES + SKETCH_FIELDS)

struct outline_node {
    uint32_t parent;
    uint32_t text;
};

/*
 * The outline that is being written. It is never read back: whenever it is full, old or in doubt,
 * a new one begins. Starts as {0}, but for `max_bytes`.
 */
struct sketcher {
    size_t max_bytes;
    int64_t outline; /* 0 before the first sketch. */
    int64_t begun_nanos;
    struct jp_intern texts;
    struct jp_intern nodes; /* Entry n is node n + 1. */
    uint32_t *sightings;    /* A lossy count of the paths that are not in the outline. */
};

/* Stores the record's sketch, if it is a profile that can have one, in the open transaction. */
void sketcher_add(struct sketcher *sketcher, struct connection *connection, int64_t record_id,
                  const struct jp_record *record);

/* Frees the outline, so that a new one begins. Must follow a transaction that failed. */
void sketcher_reset(struct sketcher *sketcher);
