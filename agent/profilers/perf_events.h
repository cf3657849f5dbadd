/*
 * The perf events that the perf engine adds to the CPU timers. A thread has up to two:
 *
 * - The kernel event fires in kernel mode and writes the kernel stack to a ring buffer. It raises
 * no signal, which would cut short a system call that is about to block. The CPU timer's signal
 * waits for the return to user mode, and its handler picks the matching stack from the ring.
 * - The user event fires in user mode and raises the sampler's signal. It exists only for periods
 *   shorter than the kernel's tick, which a timer cannot serve.
 *
 * Opening an event can take many milliseconds. So a handler only asks for events, and the thread
 * jvmpulse-perf opens and closes them.
 */
#pragma once

#include "arch/arch.h"
#include "jvm/threads.h"
#include "stacks/frame.h"

#include <linux/perf_event.h>
#include <semaphore.h>
#include <ucontext.h>

/* The innermost frames of a kernel stack that are kept. */
#define KERNEL_MAX_FRAMES 64
/* The kernel event fires at least this often, whatever the period of sampling. */
#define KERNEL_EVENT_LONGEST_PERIOD_NS INT64_C(10000000)

/* The events of one slot of the thread registry. */
struct thread_events {
    /* The `serial` of the last thread in this slot that has asked for events, or 0. */
    _Atomic uint32_t wanted;

    /* Only the handler uses these. */
    int64_t system_time;        /* The thread's time in the kernel, as last read. */
    int64_t cpu_at_system_time; /* Its CPU time when that last grew. */
    uint32_t user_ticks;

    /* A try-lock for the rest. A handler that finds it taken does without a kernel stack. */
    _Atomic bool busy;
    uint32_t serial;
    struct perf_event_mmap_page *kernel_ring; /* Or NULL. */
    void *user_event;                         /* Its mapping, or NULL. */
    uint64_t head_seen;
};

extern struct perf_events {
    _Atomic bool on;
    _Atomic int64_t user_period_ns; /* The least multiple of the period that reaches 1 ms. */
    int64_t tick_ns;
    size_t page_size;
    sem_t work; /* Wakes jvmpulse-perf. */
    struct thread_events slots[THREADS_MAX];
} perf_events;

/* What the events tell about one timer signal. */
struct kernel_stack {
    bool has_kernel_event;
    bool has_user_event;
    bool in_kernel;      /* The signal was raised while the thread ran in the kernel. */
    uint32_t user_ticks; /* How many signals in a row, up to this one, found it in user mode. */
    uint32_t depth;
    uintptr_t addresses[KERNEL_MAX_FRAMES];
};

/*
 * Has jvmpulse-perf try the events; false if that thread cannot be started. A refusal by the kernel
 * goes to the status later. `is_requested` means that the user named the engine: the events are
 * then tried even under a seccomp filter, and a refusal is a warning.
 */
bool perf_events_start(int64_t period, int64_t tick, int signo, bool is_requested);
void perf_events_stop(void);
/* Whether the kernel has allowed events since the last start. */
bool perf_events_allowed(void);
void perf_events_remove(const struct thread *thread);

/*
 * Signal-safe. Finds the newest kernel stack that was entered from where `context` stands. Asks for
 * events once the thread's CPU time `cpu_ns` is worth them, and gives them up while the thread
 * stays out of the kernel.
 */
void perf_events_read(const struct thread *thread, int64_t cpu_ns, const ucontext_t *context,
                      struct kernel_stack *out);

/* Signal-safe. How often the events of such a thread interrupt it in so much CPU time. */
int64_t perf_events_interrupts(const struct kernel_stack *kernel, int64_t cpu_ns);
