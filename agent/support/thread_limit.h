/*
 * The kernel limits threads by user (RLIMIT_NPROC) and by cgroup (pids.max). The JVM starts some of
 * its own after VMInit and exits if it cannot, so the agent leaves the last few alone.
 */
#pragma once

#include <stdbool.h>

#define THREADS_LEFT_TO_APPLICATION 16

/* How many more threads the agent may start. */
long thread_limit_room(void);

/* Takes one of them, or returns false. */
bool thread_limit_take(void);
