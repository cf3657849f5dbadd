/*
 * Samples running threads for the CPU and wall profiles. Each profile keeps a pending weight for
 * each thread: CPU time in its account (cpu_account.h), and wall time that the rounds of wall.c
 * add. One signal handler records both with one walk of the stack.
 */
#pragma once

#include "jvm/threads.h"
#include "profilers/cpu_account.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "sampling/thread_labels.h"
#include "stacks/frame.h"

#include <signal.h>

/* As many handlers as this can run at once. */
#define SAMPLER_BUFFERS 128
/* The first is for [cpu_wait], and the last for [truncated]. */
#define SAMPLER_BUFFER_FRAMES (1 + STACK_MAX_DEPTH + 1)
/* As `pending_wall_request`: the wait for a core has been taken out of the pending time. */
#define WALL_WAIT_SETTLED UINT64_MAX

struct sampler {
    struct cpu_process_account cpu_account;
    int64_t tick;               /* How often the kernel checks CPU timers. */
    _Atomic bool follows_ticks; /* As the running engine's field of that name. */
    _Atomic int signal;         /* Changes if the application takes it; 0 if none is left. */
    struct frame *buffers;
    _Atomic bool buffer_taken[SAMPLER_BUFFERS];
};

/* The samplers' state for one slot of the thread registry. It outlasts the slot's threads. */
struct sampled_thread {
    struct cpu_account cpu;
    uint32_t cpu_serial;   /* Of the thread for which `cpu` was last opened. */
    _Atomic int cpu_timer; /* While `cpu` is open: the thread's timer, or -1. */

    _Atomic int64_t pending_wall_ns;
    _Atomic uint64_t pending_wall_request; /* In which the thread spent that time, or 0. */
    _Atomic int64_t past_wait_ns; /* Its wait for a core, if it has ended. wall.c records that. */
    _Atomic uint32_t pending_wall_serial; /* Whose times those are; perhaps a former thread's. */

    /* Only the handler uses these. It clears them when it finds a new thread in the slot. */
    _Atomic uint32_t handler_serial;
    _Atomic int64_t last_sample_end_cpu_ns;
    _Atomic int64_t last_sample_cost_ns;
    _Atomic int64_t last_sample_monotonic_ns; /* 0 for never. */
};

/*
 * Wall time that no sample of its own thread will record; see "Leftovers" in wall.c, which adds to
 * it. The next first sample of a thread with the same labels takes it.
 */
struct wall_leftover {
    _Atomic uint64_t key; /* 0 until it is first used. */
    _Atomic int64_t nanos;
};

#define WALL_LEFTOVERS 64
/* Pending time is left over after a sleep this long. A sample after such a gap is a first one. */
#define WALL_LEFTOVER_AFTER_NS INT64_C(1000000000)

extern struct sampler sampler;
extern struct sampled_thread sampled_threads[THREADS_MAX];
extern struct wall_leftover wall_leftovers[WALL_LEFTOVERS];
/* `state`, which every wall sample has. */
extern const struct label_key state_label;

static inline uint64_t wall_leftover_key(const struct label_set *labels)
{
    return label_set_hash(labels) | 1;
}

static inline struct sampled_thread *sampler_state(const struct thread *thread)
{
    return &sampled_threads[thread_slot(thread)];
}

/* Prepares for walks: follows the threads, and reserves the buffers. If not, `kind` is off. */
bool sampler_prepare(JNIEnv *jni, const char *kind);
/* The same, and installs the handler, the first time. */
bool sampler_start(JNIEnv *jni, const char *kind);

/* Signal-safe. Room for a stack, with one more frame before it. NULL if all are taken. */
struct frame *sampler_take_buffer(void);
void sampler_return_buffer(const struct frame *buffer);

/* Installs the handler for a signal, unless someone else has one there. */
bool sampler_claim_signal(int signo);
bool sampler_has_signal(int signo);
/* Moves to another signal if the application has taken ours. Timers must then be made anew. */
void sampler_keep_signal(void);

/*
 * A timer on the thread's CPU clock that raises the sampler's signal. It fires only while the
 * thread runs, and so wakes no sleeper. Returns its id or negative errno.
 */
int sampler_timer_create(pid_t tid);
/* Signal-safe. With TIMER_ABSTIME, `first` is a reading of that clock. `period` may be 0. */
void sampler_timer_set(int timer, int flags, int64_t first, int64_t period);
void sampler_timer_delete(int timer);

/* Signal-safe. Gives the account its random phase, if it needs one at the reading `cpu_ns`. */
void sampler_draw_phase(struct cpu_account *account, int64_t cpu_ns);
/* Signal-safe. Reads the thread's clock that gains a whole tick at each tick that interrupts it. */
int64_t sampler_tick_clock(const struct thread *thread);

void sampler_on_signal(int signo, siginfo_t *info, void *context);
