/* Summing a flame graph from stems. */
#pragma once

#include "summing.h"

/*
 * Adds the profiles that have stems to the tree, as exactly as `min_width_percent` asks. The frames
 * must be loaded. May return SUMMING_GAP or SUMMING_NEEDS_STACKS.
 */
int stem_sum_stacks(struct summing *summing, struct jp_error *error);
