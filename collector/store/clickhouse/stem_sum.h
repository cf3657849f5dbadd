/* Summing a flame graph from stems. */
#pragma once

#include "summing.h"

/*
 * Adds the profiles that have stems to the tree, as exactly as `min_width_percent` asks. The frames
 * must be loaded. Returns -EAGAIN if only whole stacks can give the answer.
 */
int stem_sum_stacks(struct summing *summing, struct jp_error *error);
