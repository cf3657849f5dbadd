#include "profilers/sampler.h"

#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/cpu_wait.h"
#include "profilers/overhead_limit.h"
#include "profilers/perf_events.h"
#include "profilers/pressure/tripwire.h"
#include "profilers/running_holders.h"
#include "support/chance.h"
#include "support/cost.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * An estimate of the kernel's time for one signal, or for one interrupt of a perf event, which a
 * handler cannot measure. It was about twice this in a virtual machine, where both cost most.
 */
#define INTERRUPT_COST_NS 6000

struct sampler sampler;
struct sampled_thread sampled_threads[THREADS_MAX];
struct wall_leftover wall_leftovers[WALL_LEFTOVERS];
const struct label_key state_label = {.name = "state"};

void sampler_timer_set(int timer, int flags, int64_t first, int64_t period)
{
    const struct itimerspec when = {jp_timespec(period), jp_timespec(first)};
    syscall(SYS_timer_settime, timer, flags, &when, NULL);
}

void sampler_draw_phase(struct cpu_account *account, int64_t cpu_ns)
{
    static _Atomic uint64_t draws;
    if (cpu_account_needs_phase(account, cpu_ns))
        cpu_account_set_phase(account, &sampler.cpu_account, chance_draw(&draws));
}

int64_t sampler_tick_clock(const struct thread *thread)
{
    /* The kernel's encoding of a thread's CPUCLOCK_PROF. */
    return jp_clock_nanos((clockid_t)(~(uint32_t)thread->tid << 3 | 4));
}

/*
 * Updates a young thread's tick correction. Its timer fires at every tick for that purpose, and is
 * slowed down to once a period when the thread's youth ends.
 */
static void count_timer_signal(const struct thread *thread, int signo, int64_t cpu_now)
{
    struct sampled_thread *state = sampler_state(thread);
    const struct cpu_process_account *process = &sampler.cpu_account;
    sampler_draw_phase(&state->cpu, cpu_now);
    if (!state->cpu.is_young)
        return;
    const bool youth_ended =
        sampler.follows_ticks
            ? cpu_account_count_ticks(&state->cpu, process, cpu_now, sampler_tick_clock(thread))
            : cpu_account_count_itimer(&state->cpu, process, cpu_now, signo != sampler.signal);
    if (!youth_ended)
        return;
    const int64_t period = process->period_ns;
    const int64_t next = cpu_account_next_signal(&state->cpu, period, cpu_now);
    const int timer = state->cpu_timer;
    if (next && timer >= 0)
        sampler_timer_set(timer, TIMER_ABSTIME, next, period);
}

/*
 * Where a perf event samples user time, the CPU time left over was spent in the kernel. So it is
 * held for a timer tick that interrupts kernel code.
 */
static int64_t take_at_tick(struct cpu_account *account, int64_t cpu_now,
                            const struct kernel_stack *kernel)
{
    if (kernel->has_user_event && !kernel->in_kernel &&
        cpu_account_holds_kernel_time(account, cpu_now, kernel->user_ticks))
        return 0;
    return cpu_account_take(account, &sampler.cpu_account, cpu_now);
}

/* Returns the leftover wall time that this sample takes over, if it is a first one. */
static int64_t take_leftover(struct sampled_thread *state, const struct label_set *labels)
{
    const int64_t now = jp_clock_nanos(CLOCK_MONOTONIC_COARSE);
    if (now - atomic_exchange(&state->last_sample_monotonic_ns, now) < WALL_LEFTOVER_AFTER_NS)
        return 0;
    const uint64_t key = wall_leftover_key(labels);
    for (int i = 0; i < WALL_LEFTOVERS; i++)
        if (wall_leftovers[i].key == key)
            return atomic_exchange(&wall_leftovers[i].nanos, 0);
    return 0;
}

struct frame *sampler_take_buffer(void)
{
    for (size_t i = 0; i < SAMPLER_BUFFERS; i++)
        if (!atomic_exchange_explicit(&sampler.buffer_taken[i], true, memory_order_acquire))
            return sampler.buffers + i * SAMPLER_BUFFER_FRAMES + 1;
    return NULL;
}

void sampler_return_buffer(const struct frame *buffer)
{
    atomic_store_explicit(&sampler.buffer_taken[(buffer - sampler.buffers) / SAMPLER_BUFFER_FRAMES],
                          false, memory_order_release);
}

/*
 * Records the pending time in `wall`, and `leftover`. The part that was a wait for a core gets its
 * leaf, unless it belongs to a request that the thread has left; see "Requests" in wall.c.
 */
static void record_wall(struct thread *thread, struct sample wall, int64_t leftover)
{
    struct sampled_thread *state = sampler_state(thread);
    const uint64_t request = wall.weight ? state->pending_wall_request : wall.origin.request;
    const int64_t runnable = (int64_t)wall.weight + leftover;
    const int64_t wait = request == WALL_WAIT_SETTLED ? 0 : cpu_wait_within(thread, runnable);
    wall.weight = runnable - wait;
    if (wall.weight)
        sample_record(JP_KIND_WALL, &wall);
    if (request != wall.origin.request) {
        state->past_wait_ns += wait;
    } else if (wait) {
        wall.stack = stack_with_leaf(wall.stack, CPU_WAIT);
        wall.weight = wait;
        sample_record(JP_KIND_WALL, &wall);
    }
}

static void record(struct thread *thread, const ucontext_t *context,
                   const struct kernel_stack *kernel, struct sample cpu, struct sample wall)
{
    struct frame no_buffer[2] = {[1] = frame_marker("[unsampled]")};
    struct stack stack = {no_buffer + 1, 1};
    struct frame *buffer = walker_has_room(thread, context) ? sampler_take_buffer() : NULL;
    if (buffer) {
        const uint32_t depth = samples_depth();
        stack = (struct stack){buffer, 0};
        for (; stack.depth < JP_MIN(kernel->depth, depth); stack.depth++)
            stack.frames[stack.depth] =
                (struct frame){.type = FRAME_KERNEL, .id = kernel->addresses[stack.depth]};
        walker_walk(thread, context, &stack, depth + 1);
        stack_truncate(&stack, depth);
    }

    struct label_set labels;
    thread_labels(thread, &labels);
    const int64_t leftover =
        thread->jni && buffer ? take_leftover(sampler_state(thread), &labels) : 0;
    cpu.stack = wall.stack = stack;
    cpu.labels = wall.labels = &labels;
    cpu.origin = wall.origin = origin_unmarked(buffer ? thread : NULL);
    if (cpu.weight)
        sample_record(JP_KIND_CPU, &cpu);
    if (wall.weight || leftover) {
        label_set_add(&labels, &state_label, "RUNNABLE");
        record_wall(thread, wall, leftover);
    }
    if (buffer)
        sampler_return_buffer(buffer);
}

/* Whether the signal is from the perf event that samples user mode, rather than from a timer. */
static bool is_user_event(const siginfo_t *info)
{
    return info->si_code == POLL_IN;
}

/* What the handler has done, for the count of its overhead. */
struct outcome {
    enum jp_kind_id kind;
    int64_t interrupts; /* Of perf events, in the time that the sample stands for. */
    bool recorded;
};

static struct outcome sample_thread(struct thread *thread, const siginfo_t *info,
                                    const ucontext_t *context, int64_t cpu_now)
{
    struct sampled_thread *state = sampler_state(thread);
    struct sample cpu = {.count = 1};
    struct sample wall = {.count = 1};
    struct kernel_stack kernel;
    if (is_user_event(info)) {
        kernel.has_kernel_event = kernel.has_user_event = true;
        kernel.depth = 0;
        cpu.weight =
            cpu_account_take_user_time(&state->cpu, &sampler.cpu_account, cpu_now,
                                       perf_events.user_period_ns, state->last_sample_cost_ns);
    } else {
        perf_events_read(thread, state->cpu.accounted_cpu_ns, context, &kernel);
        cpu.weight = take_at_tick(&state->cpu, cpu_now, &kernel);
        if (state->pending_wall_serial == thread->serial)
            wall.weight = atomic_exchange(&state->pending_wall_ns, 0);
    }
    const bool has_weight = cpu.weight || wall.weight;
    if (has_weight)
        record(thread, context, &kernel, cpu, wall);
    return (struct outcome){wall.weight && !cpu.weight ? JP_KIND_WALL : JP_KIND_CPU,
                            perf_events_interrupts(&kernel, (int64_t)cpu.weight), has_weight};
}

/*
 * A sample that outlasts the period finds the next signal waiting. Taking that one too would keep
 * the thread at one instruction for ever, and the JVM from its next safepoint. So a thread must run
 * for as long as its last sample took. The weight of that gap goes to the sample after it.
 */
static bool min_gap_elapsed(const struct sampled_thread *state, int64_t cpu_now)
{
    const int64_t gap = cpu_now - state->last_sample_end_cpu_ns;
    return gap < 0 || gap >= state->last_sample_cost_ns;
}

static void forget_former_thread(struct sampled_thread *state, uint32_t serial)
{
    if (state->handler_serial == serial)
        return;
    state->handler_serial = serial;
    state->last_sample_cost_ns = 0;
    state->last_sample_monotonic_ns = 0;
}

void sampler_on_signal(int signo, siginfo_t *info, void *context)
{
    const int interrupted_errno = errno;
    const int64_t cpu_now = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    struct thread *thread = thread_current();
    struct outcome outcome = {.kind = JP_KIND_CPU};
    if (thread && holder_traps_on_signal(thread, info, context)) {
        outcome.kind = JP_KIND_HOLDER;
    } else if (thread) {
        forget_former_thread(sampler_state(thread), thread->serial);
        if (!is_user_event(info))
            count_timer_signal(thread, signo, cpu_now);
        if (min_gap_elapsed(sampler_state(thread), cpu_now))
            outcome = sample_thread(thread, info, context, cpu_now);
    }
    tripwire_look();
    const int64_t cpu_after = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    if (outcome.recorded) {
        sampler_state(thread)->last_sample_end_cpu_ns = cpu_after;
        sampler_state(thread)->last_sample_cost_ns = cpu_after - cpu_now;
    }
    const int64_t used = cpu_after - cpu_now + INTERRUPT_COST_NS * (1 + outcome.interrupts);
    cost_add_cpu(used);
    overhead_limit_charge(outcome.kind, used);
    errno = interrupted_errno;
}
