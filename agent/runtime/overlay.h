/* The run and the probes that a collector has laid over the agent's own settings. */
#pragma once

#include "jvmpulse/desired_state.h"

/*
 * Follows `orders` as far as the option `control` allows, and ends what has had its time. NULL
 * means that none have come. Returns when to call again at the latest, on jp_monotonic_nanos().
 * For one thread.
 */
int64_t overlay_step(const struct jp_desired_state *orders);
