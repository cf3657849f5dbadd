/*
 * A thread's perf events. Neither raises a signal from kernel mode, where it would cut short a
 * system call that is about to block. One event only notes kernel stacks in a ring; the CPU timer's
 * signal, which waits for the return to user mode, picks the note that belongs to it. The other,
 * the pacer, fires in user mode only, and gives the samples between the kernel's ticks.
 */
#pragma once

#include "arch/arch.h"
#include "jvm/threads.h"
#include "stacks/frame.h"

#include <linux/perf_event.h>
#include <semaphore.h>
#include <ucontext.h>

/* The innermost frames of a kernel stack that are kept. */
#define RING_MAX_FRAMES 64
/* Between two notes, whatever the period of sampling. */
#define RING_LONGEST_PERIOD_NS INT64_C(10000000)

struct ring {
    /* The `serial` of the last thread in this slot that has asked for events, or 0. */
    _Atomic uint32_t wanted;
    /* The handler's own: the thread's time in the kernel, and its CPU time when that last grew.
     */
    int64_t system_time;
    int64_t cpu_at_system_time;
    uint32_t user_ticks; /* The handler's own too. */
    /* Guards the rest. A handler that finds it taken does without. */
    _Atomic bool busy;
    uint32_t serial;
    struct perf_event_mmap_page *notes; /* Or NULL. */
    void *pacer;                        /* Or NULL. */
    uint64_t head_seen;
};

struct rings {
    _Atomic bool on;
    _Atomic int64_t pace; /* The pacer's period. */
    size_t page_size;
    sem_t work; /* Wakes the thread that opens and closes events. */
    struct ring slots[THREADS_MAX];
};

extern struct rings rings;

struct kernel_stack {
    bool noted;          /* The thread has its notes taken. */
    bool paced;          /* The thread has a pacer. */
    bool in_kernel;      /* The signal was raised while the thread ran in the kernel. */
    uint32_t user_ticks; /* How many in a row, up to this one, found the thread in user mode. */
    uint32_t depth;
    uintptr_t addresses[RING_MAX_FRAMES];
};

/*
 * Signal-safe. Finds the newest kernel stack that was entered from where `context` stands. Asks
 * for events if the thread has none, and gives them up while it stays out of the kernel.
 */
void ring_read(const struct thread *thread, int64_t cpu_ns, const ucontext_t *context,
               struct kernel_stack *out);
