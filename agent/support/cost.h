/* The agent's own CPU and memory, and how the `memory` cap is divided. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The samplers' first choice, which the agent's own threads let through. Linux never raises it and
 * hardly anyone takes it, so SIGPROF is left to other profilers.
 */
#define SAMPLING_SIGNAL SIGSTKFLT

/* In sixteenths of the cap. */
enum memory_share {
    MEMORY_SAMPLES = 6,
    MEMORY_NAMES = 3,
    MEMORY_METHODS = 3,
    MEMORY_QUEUES = 4,
};

static inline int64_t memory_share(int64_t cap, enum memory_share share)
{
    return cap / 16 * share;
}

/* Bytes taken (or, if negative, given back) by a table or queue. */
void cost_add_memory(int64_t bytes);
int64_t cost_memory(void);

/* CPU time spent on an application's thread, in a handler or callback. Signal-safe. */
void cost_add_cpu(int64_t nanos);

/*
 * Counts the calling thread's CPU time from here to the end of the block, at the price of two
 * system calls. Does nothing within another such block, or on the agent's own threads. Not
 * signal-safe.
 */
#define COST_SCOPE \
    __attribute__((cleanup(cost_scope_end), unused)) const int64_t cost_began = cost_scope_begin()
int64_t cost_scope_begin(void);
void cost_scope_end(const int64_t *began);

/*
 * Around a callback that is too frequent for two system calls. One call in many is measured, as
 * chosen by `noise`, and stands for the rest. The end adds its estimate, and returns it. Both are
 * signal-safe.
 */
int64_t cost_callback_begin(uint64_t noise);
int64_t cost_callback_end(int64_t begun);

/* All such time, plus the CPU time of the agent's threads. */
int64_t cost_cpu(void);

/*
 * Starts a native thread whose CPU time counts as the agent's. `name` begins with "jvmpulse-" and
 * has at most 15 characters; a thread that attaches to the JVM does so under the same name, by
 * which the samplers know it. Returns 0 or negative errno: -EAGAIN near a limit on threads.
 */
int cost_start_thread(const char *name, void (*run)(void *), void *argument, pthread_t *thread);

/* Signal-safe. Whether cost_start_thread() has started the calling thread. */
bool cost_is_own_thread(void);
