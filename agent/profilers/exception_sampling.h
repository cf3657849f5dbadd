/*
 * Chooses the exceptions whose stacks are read. Each stack is counted by its hash, and sampled by
 * its own count, so a storm at one place thins no other.
 *
 * The first 128 of a stack are all taken. Of the next 128, one in two is; of the next 256, one in
 * four, and so on. Which one of a group is a matter of chance, and it gets the weight of the group.
 * So weights are true on average, and a stack's total is off by less than its last group, which is
 * a 64th of it at most. Ten million exceptions need about 1,200 samples.
 *
 * That alone would not bound a site that is reached by ever new stacks. So the exceptions that
 * their stack lets through unthinned are counted by their site too, and thinned in the same way
 * from the 1,024th on.
 */
#pragma once

#include "hotspot/backtrace.h"

/*
 * For any thread. Returns the weight of this exception's sample, or 0 if it is not to be sampled.
 * `thinning`, a power of two up to 64, divides the numbers of samples, down to a limit.
 */
uint64_t exception_sampling_weigh(struct backtrace_hashes hashes, uint64_t thinning);

/* Starts all counts anew, as at the end of a window. Others may be weighing meanwhile. */
void exception_sampling_reset(void);
