/*
 * CPU accounting: how much weight each CPU sample gets. This module is arithmetic only. Clock
 * readings and random draws are arguments, and every function is signal-safe.
 *
 * Weights
 * -------
 * A signal decides when a stack is taken, but the weight comes from the thread's CPU clock. Sample
 * points lie on that clock one period apart, and the first is at a random phase. A sample takes
 * one period of weight for each point that the clock has passed since the last sample:
 *
 *     origin            accounted_cpu_ns        clock
 *       |                     |                   |
 *       |-------x-------------|-------x-----------|---------x--->  the thread's CPU time
 *       | phase |<----- period ------>|           |
 *       |<---- recorded ----->|<---- pending ---->|
 *                                     |
 *                             next_sample_cpu_ns
 *
 * The invariant, whatever the order of signals, period changes and engine restarts, is
 *
 *     weight recorded + weight pending = CPU time used since the origin
 *     weight pending                   = clock - accounted_cpu_ns + carryover_ns
 *
 * So a signal that is late, skipped or lost costs detail but no weight. Pending weight can be
 * negative, because a whole period is recorded as soon as its point is passed. Over the random
 * phase that cancels exactly: a thread that lives for a tenth of a period gets a sample one time in
 * ten.
 *
 * An engine restart, which is also how the period changes, draws a new phase. The pending weight
 * moves to `carryover_ns`, and the next samples work it off.
 *
 * A thread's clock and its pending weight end with the thread, but the process's clock keeps that
 * time. The same invariant over the whole process recovers it: see cpu_account_take_remainder().
 *
 * The tick correction
 * -------------------
 * An engine can interrupt a thread only at a kernel tick that finds it running; itimer only at one
 * such tick in a period. The mean CPU time between two of these chances is the `spacing`. A thread
 * that ends, or stays idle, has used up to a spacing since its last chance, and no sample will come
 * for that. In a large pool whose threads each run for milliseconds, it is most of the time.
 *
 * Counting one spacing for each chance has no such bias, whether the thread runs in one piece or in
 * short bursts, but its error grows as a random walk. So the samples of a young thread follow that
 * count, kept within a few spacings of its clock: they take the points up to
 * `clock + correction_ns`. After 25 spacings the correction is small beside the thread's time, and
 * is fixed.
 *
 *     the thread runs    --  --  --  --  --  --|    12 ms in all, with a spacing of 4 ms
 *     chances                x       x    x
 *     its clock there        2       6    9         what the clock alone would record
 *     the count              4       8    12        what is recorded: the last correction is 3
 *
 * The correction only changes when weight is taken, so the invariant holds with it too.
 *
 * Concurrency
 * -----------
 * The thread's own signal handler takes weight at any time. Other threads open and close the
 * account and take overdue weight, one at a time. A taker claims its points with one
 * compare-and-swap of `next_sample_cpu_ns`, and one that loses takes nothing, so no point is
 * recorded twice. Opening stores that field last, which publishes the rest.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* What the accounts of all threads share. */
struct cpu_process_account {
    _Atomic int64_t period_ns; /* 0 while CPU sampling is off. */
    _Atomic int64_t spacing_ns;
    _Atomic int64_t recorded_ns; /* All weight taken since sampling started. */
};

/* One thread's account. All zeros is a closed one, from which nothing can be taken. */
struct cpu_account {
    _Atomic int64_t next_sample_cpu_ns;
    _Atomic int64_t accounted_cpu_ns;
    _Atomic int64_t carryover_ns; /* May be negative. */

    _Atomic int64_t correction_ns;
    _Atomic bool is_young;
    _Atomic int64_t young_since_cpu_ns;
    _Atomic int64_t young_since_tick_clock_ns;
    _Atomic int64_t itimer_signals;
};

enum cpu_origin {
    CPU_FROM_BIRTH, /* All the thread's CPU time counts. */
    CPU_FROM_NOW,
    CPU_CARRY_OVER /* From now, and the pending weight of the closed account is kept. */
};

/*
 * Opening and closing. `cpu_ns` is always a reading of the thread's CPU clock. `tick_clock_ns` is
 * one of its clock that gains a whole tick at each tick that finds the thread running.
 */

/* Makes a closed account that of a thread which has used nothing. */
void cpu_account_clear(struct cpu_account *account);

/*
 * Returns true if more than `tick_ns` is pending already. No stack of the future stands for that
 * time, so the caller should take it at once.
 */
bool cpu_account_open(struct cpu_account *account, enum cpu_origin origin, int64_t cpu_ns,
                      int64_t tick_clock_ns, int64_t tick_ns);
void cpu_account_close(struct cpu_account *account);

/*
 * An open account yields nothing until it has a phase. It needs one only once its thread has run,
 * so that the caller's evenly spread draws are not spent on idle threads. `draw` is in [0, 1).
 */
bool cpu_account_needs_phase(const struct cpu_account *account, int64_t cpu_ns);
void cpu_account_set_phase(struct cpu_account *account, const struct cpu_process_account *process,
                           double draw);

/*
 * The tick correction. While `is_young`, the thread's handler calls one of these at each timer
 * signal, before it takes weight. They return true at the signal that ends the thread's youth.
 */

bool cpu_account_count_ticks(struct cpu_account *account, const struct cpu_process_account *process,
                             int64_t cpu_ns, int64_t tick_clock_ns);
/* `signals` is 1 for a signal of the process's timer, and 0 for any other. */
bool cpu_account_count_itimer(struct cpu_account *account,
                              const struct cpu_process_account *process, int64_t cpu_ns,
                              int signals);

/* The first reading after `cpu_ns` at which a sample would reach a new point; 0 if none is set. */
int64_t cpu_account_next_signal(const struct cpu_account *account, int64_t period_ns,
                                int64_t cpu_ns);

/* Taking weight. Each returns what the caller must record, which may be 0. */

/* For a sample at a timer's signal. */
int64_t cpu_account_take(struct cpu_account *account, struct cpu_process_account *process,
                         int64_t cpu_ns);

/*
 * For a sample at the signal of a perf event that fires after every `event_period_ns` in user mode.
 * It takes only that much, which leaves the time in the kernel pending. `last_sample_cost_ns` is
 * the CPU time that the thread's last sample took.
 */
int64_t cpu_account_take_user_time(struct cpu_account *account, struct cpu_process_account *process,
                                   int64_t cpu_ns, int64_t event_period_ns,
                                   int64_t last_sample_cost_ns);

/* For time that no sample will come for. It ignores the tick correction. */
int64_t cpu_account_take_unsampled(struct cpu_account *account, struct cpu_process_account *process,
                                   int64_t cpu_ns);

/*
 * Takes, in whole periods, what the process has used beyond the weight that is recorded or pending.
 * Read the process's clock first and the threads' pending weights after it, so that time used in
 * between makes the remainder smaller.
 */
int64_t cpu_account_take_remainder(struct cpu_process_account *process, int64_t process_cpu_ns,
                                   int64_t pending_ns, int64_t period_ns);

/* Questions. */

int64_t cpu_account_pending(const struct cpu_account *account, int64_t cpu_ns);

/*
 * Up to which reading to take unsampled time when a thread's sampling ends. Its last few spacings
 * are left out, because the tick corrections of all threads together have recorded that time.
 */
int64_t cpu_account_final_reading(const struct cpu_process_account *process, int64_t cpu_ns);

/* Whether the thread has run for so long without a sample that signals cannot be reaching it. */
bool cpu_account_is_overdue(const struct cpu_account *account,
                            const struct cpu_process_account *process, int64_t cpu_ns);

/*
 * Whether the time that cpu_account_take_user_time() left should go on waiting for a tick that
 * interrupts kernel code. The last `user_ticks` ticks have all interrupted user code.
 */
bool cpu_account_holds_kernel_time(const struct cpu_account *account, int64_t cpu_ns,
                                   uint32_t user_ticks);
