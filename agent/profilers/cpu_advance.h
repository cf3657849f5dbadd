/*
 * Keeps the CPU time after a thread's last sample from being lost.
 *
 * An engine can interrupt a thread only at a kernel tick that finds it running; itimer only at one
 * in a period. Call the mean CPU time between two such chances the `spacing`. A thread that ends,
 * or stays idle, has then used up to a spacing on average that no sample will come for. That is
 * most of the time of a large pool whose threads run for milliseconds in their lives.
 *
 * Counting a spacing for each chance has no such bias, whether the thread runs in one piece or in
 * brief turns, but its error grows as a random walk. So a young thread's account follows that
 * count, within a few spacings of its CPU clock. The difference is its `advance`: it is charged
 * for `clock + advance`. Once a spacing is small beside the thread's time, the advance is fixed.
 *
 *     the thread runs    --  --  --  --  --  --|    12 ms in all, with a spacing of 4 ms
 *     chances                x       x    x
 *     its clock there        2       6    9         what the clock alone would charge
 *     the count              4       8    12        what is charged: the last advance is 3
 */
#pragma once

#include "jvm/threads.h"

#include <signal.h>

/* Makes the thread young from the reading `origin` of its CPU clock. Before its timer is set. */
void cpu_advance_start(const struct thread *thread, int64_t origin);

/* Signal-safe, on the thread itself. Tells whether this signal has ended its youth. */
bool cpu_advance_update(struct thread *thread, int signo, int64_t cpu_now);

/* Signal-safe. */
int64_t cpu_advance(const struct thread *thread);
