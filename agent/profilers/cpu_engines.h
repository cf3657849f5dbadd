/*
 * What interrupts running threads for the CPU profile. An engine decides only when a stack is
 * taken: weights come from the threads' CPU clocks. No two of these functions run at once.
 */
#pragma once

#include "jvm/threads.h"

struct cpu_engine_ops {
    /* Returns NULL, or why the engine cannot work here. `is_requested`: the user named it. */
    const char *(*start)(int64_t period, bool is_requested);
    void (*stop)(void);
    /* False once the application has put its own handler on the engine's signal. */
    bool (*has_signal)(void);
    /* Under the registry's lock, and so quick. Either may be NULL. */
    void (*add)(struct thread *thread);
    void (*remove)(struct thread *thread);
    /* Whether a thread is interrupted at the first kernel tick after its next sample point. */
    bool follows_ticks;
};

/* A timer on each thread's CPU clock. */
extern const struct cpu_engine_ops cpu_ctimer;
/* One timer on the process's CPU clock. */
extern const struct cpu_engine_ops cpu_itimer;
/* cpu_ctimer, plus the events of perf_events.h if the kernel allows them. */
extern const struct cpu_engine_ops cpu_perf;
