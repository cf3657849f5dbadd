/* Gives each sample to the calls that it was taken in, once those have ended. */
#pragma once

#include "sampling/samples.h"

/* For samples_match_calls(). It emits the profiles by duration; see jvmpulse/model/calls.h. */
extern const struct call_matcher span_matcher;

/* How much each kind may keep for calls that are still under way. 0 drops what is kept. */
void matching_limit(int64_t bytes);

/* Until it is set to NULL, the wall samples of slow calls are added to this block too. */
void matching_collect_slow(struct jp_block *block);
