/*
 * What interrupts running threads for the CPU profile. An engine decides only when a stack is
 * taken: weights come from the threads' CPU clocks. No two of these functions run at once.
 */
#pragma once

#include "jvm/threads.h"

struct cpu_engine_ops {
    /* Returns NULL, or the reason why the engine cannot work here. */
    const char *(*start)(int64_t period);
    void (*stop)(void);
    /* False once the application has put its own handler on the engine's signal. */
    bool (*has_signal)(void);
    /* Under the registry's lock, and so quick. Either may be NULL. */
    void (*add)(struct thread *thread);
    void (*remove)(struct thread *thread);
    /* Whether a thread is interrupted at the first kernel tick after its next sample point. */
    bool follows_ticks;
};

extern const struct cpu_engine_ops cpu_ctimer;
extern const struct cpu_engine_ops cpu_itimer;

/* Works as cpu_ctimer does until it has the kernel's consent, and for good if that is refused. */
extern const struct cpu_engine_ops cpu_perf;

/* Before its start: whether the user asked for it by name, and is to be warned of a refusal. */
void cpu_perf_insist(bool insist);
/* Whether the kernel has consented since the last start. */
bool cpu_perf_works(void);
