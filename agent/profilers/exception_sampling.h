/*
 * Chooses the exceptions whose stacks are read. Each stack is counted by its hash, and sampled by
 * its own count, so a storm at one place thins no other.
 *
 * The first 128 of a stack are all taken. Of the next 128, one in two is; of the next 256, one in
 * four, and so on. Which one of a group is a matter of chance, and it gets the weight of the group.
 * So weights are true on average, and a stack's total is off by less than its last group, which is
 * a 64th of it at most. Ten million exceptions need about 1,200 samples. A hash changes when
 * a collector moves one of the stack's classes, and that stack then gets more samples.
 *
 * That alone would not bound a site that is reached by ever new stacks. So the exceptions that
 * their stack lets through unthinned are counted by their site too, and thinned in the same way
 * from the 1,024th on.
 *
 * Hashing a deep stack is dear for a storm. While the overhead limit thins this kind, only some
 * exceptions of a site are hashed and counted at all, once it has had 65,536.
 */
#pragma once

#include <stdint.h>

/*
 * Any thread may call these. `thinning` is the overhead limit's factor: a power of two, up to 64.
 * It also divides the numbers of samples above.
 *
 * The first step returns for how many exceptions this one stands, or 0 if it is passed over.
 */
uint64_t exception_sampling_admit(uint64_t site, uint64_t noise, uint64_t thinning);

/* The second takes that number, and returns the weight of a sample, or 0 if none is to be taken. */
uint64_t exception_sampling_weigh(uint64_t site, uint64_t stack, uint64_t count, uint64_t thinning);

/* Starts all counts anew, as at the end of a window. Others may be weighing meanwhile. */
void exception_sampling_reset(void);
