/*
 * A block as the fields of a Profile record. Encoding 1 has:
 *   encoding    1
 *   frames      array of frame names
 *   frameTypes  string with one jp_frame_type letter for each frame
 *   labelSets   array of objects with string values
 *   nodes       the stacks as a prefix tree: a string of space-separated decimals, three for each
 *               node: its own number less its parent's, its frame's index, and its line (0 if
 *               unknown). Nodes count from 1; 0 is the root, which has no frame.
 *   samples     a string of decimals, four for each sample: leaf node, label set index, weight,
 *               and the number of observations behind that weight
 */
#pragma once

#include "jvmpulse/error.h"
#include "jvmpulse/model/block.h"

#include <jansson.h>

#define JP_PROFILE_ENCODING 1

/* How much of a block a reader needs. */
enum jp_columns {
    JP_COLUMNS_NONE,
    JP_COLUMNS_TOTALS, /* The label sets and their totals. */
    JP_COLUMNS_ALL,
};

/*
 * The fields that make up nine tenths of a recording, as they stand in the line. They go
 * straight into the block's columns, and only if a reader needs them: jansson would take as long
 * over them as all the rest of a query does.
 */
enum jp_bulk_field {
    JP_BULK_FRAMES,
    JP_BULK_FRAME_TYPES,
    JP_BULK_NODES,
    JP_BULK_SAMPLES,
    JP_BULK_FIELDS,
};
extern const char *const jp_bulk_names[JP_BULK_FIELDS];

/* These two set fields of `record`, and return 0 or -ENOMEM. */
int jp_block_write_header(const struct jp_block *block, json_t *record);
int jp_block_write_columns(const struct jp_block *block, json_t *record);

/* Starts a block with the kind, span and period of a record, from which it borrows. */
void jp_block_read_header(const json_t *record, struct jp_block *out);

/*
 * Fills a block that has only its header, from the record's other fields and the JSON text of its
 * bulk fields. Nothing can be added to it afterwards. Returns 0, -EINVAL, -ENOMEM, or -ENOTSUP for
 * a newer encoding.
 */
int jp_block_read_columns(const json_t *record, const struct jp_span bulk[JP_BULK_FIELDS],
                          enum jp_columns columns, struct jp_block *block, struct jp_error *error);

/* The same for a whole block, which it starts, from a record that was parsed with all its fields.
 */
int jp_block_from_json(const json_t *record, struct jp_block *out, struct jp_error *error);

/* The first step of that: the label sets, with totals of 0. */
int jp_block_read_label_sets(const json_t *record, struct jp_block *block, struct jp_error *error);

/* NULL when memory runs out. */
json_t *jp_labels_to_json(struct jp_labels labels);
/* Replaces the content of `pairs` with an object's members, whose values must be strings. */
struct jp_labels jp_labels_from_json(json_t *object, struct jp_buffer *pairs);
