/*
 * The time for which threads could have run, but had no core. The kernel adds it up for each thread
 * as the run delay in /proc/PID/task/TID/schedstat, whether other threads had the cores or a
 * cgroup's quota was used up.
 */
#pragma once

#include "jvm/threads.h"

#define CPU_WAIT "[cpu_wait]"

struct schedstat {
    int64_t cpu_ns;
    int64_t delay_ns; /* A wait is added when it ends. */
};

/* Signal-safe. */
bool schedstat_read(pid_t tid, struct schedstat *stat);

/*
 * Signal-safe. `runnable_ns` is the time for which the wall rounds have found the thread running
 * since the last call. Returns the part of it that was a wait for a core.
 */
int64_t cpu_wait_within(const struct thread *thread, int64_t runnable_ns);

/* From now on, threads that leave the JVM add their waits to the total. */
void cpu_wait_follow_threads(void);

/* Of all threads since the process began, or -1 if the kernel does not say. For one caller. */
int64_t cpu_wait_total(void);
