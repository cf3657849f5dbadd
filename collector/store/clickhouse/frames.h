/* Turns what a statement says of frames into the frames and nodes of the query's tree. */
#pragma once

#include "summing.h"

/* Reads the names of all frames in the query's part of the dictionary. */
int frames_load(struct summing *summing, struct jp_error *error);
/* The tree's frame. Returns 0, -ENOMEM or SUMMING_GAP. */
int frames_find(struct summing *summing, uint64_t id, uint32_t *out, struct jp_error *error);

uint32_t frames_add_marker(struct jp_call_tree *tree, uint32_t parent, const char *name);
/* The node for the column `roots`. */
uint32_t frames_add_roots(struct jp_call_tree *tree, struct wire_text roots);
