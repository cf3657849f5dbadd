#include "profilers/sampler.h"

#include "hotspot/walker.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/budget.h"
#include "profilers/cpu_advance.h"
#include "profilers/cpu_ring.h"
#include "profilers/wall_orphans.h"
#include "support/chance.h"
#include "support/cost.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How much of a paced thread's time may wait for a tick that finds it in the kernel. */
#define KERNEL_BACKLOG_NS (40 * JP_NANOS_PER_MILLI)
/* On a busy machine a thread meets few ticks, so more waits until this many have missed. */
#define KERNEL_PATIENCE_TICKS 10

/*
 * What the kernel takes for a signal, or for a perf event's interrupt, is on no clock that a
 * handler can read. It was about twice this in a virtual machine, where both are dearest.
 */
#define UNSEEN_NS 6000

struct sampler sampler = {
    .cpu = {.kind = "cpu", .unit = "nanoseconds"},
    .wall = {.kind = "wall", .unit = "nanoseconds"},
};

void sampler_timer_set(int timer, int flags, int64_t first, int64_t period)
{
    const struct itimerspec when = {jp_timespec(period), jp_timespec(first)};
    syscall(SYS_timer_settime, timer, flags, &when, NULL);
}

/* A thread that lives for a tenth of a period is sampled one time in ten. */
int64_t sampler_draw_phase(void)
{
    static _Atomic uint64_t draws;
    return 1 + (int64_t)(chance_draw(&draws) * (double)sampler.cpu_period);
}

void sampler_draw_due(struct thread *thread, int64_t origin)
{
    int64_t undrawn = CPU_DUE_UNDRAWN;
    if (thread->cpu_due == undrawn)
        atomic_compare_exchange_strong(&thread->cpu_due, &undrawn, origin + sampler_draw_phase());
}

/* A sample pays off what is carried with up to half its weight, in either direction. */
static int64_t take_carried(struct thread *thread, int64_t weight)
{
    const int64_t carried = thread->cpu_carried;
    const int64_t part = JP_MAX(JP_MIN(carried, weight / 2), -weight / 2);
    if (part) {
        sampler.cpu_paid += part;
        thread->cpu_carried -= part;
    }
    return part;
}

/* Weights follow the thread's CPU clock, so a signal that comes late or not at all loses none. */
int64_t sampler_take_cpu(struct thread *thread, int64_t cpu_now, int64_t most)
{
    const int64_t period = sampler.cpu_period;
    int64_t due = thread->cpu_due;
    if (period == 0 || cpu_now < due)
        return 0;
    const int64_t weight = JP_MIN((cpu_now - due) / period + 1, most / period) * period;
    if (!atomic_compare_exchange_strong(&thread->cpu_due, &due, due + weight))
        return 0;
    sampler.cpu_paid += weight;
    thread->cpu_paid += weight;
    return weight + take_carried(thread, weight);
}

/* A young thread's timer fires at every tick. From here on it fires when a period is due. */
static void slow_timer_down(struct thread *thread, int64_t cpu_now)
{
    const int64_t period = sampler.cpu_period;
    const int64_t charged_due = thread->cpu_due;
    if (period == 0 || charged_due >= CPU_DUE_UNDRAWN || thread->cpu_timer < 0)
        return;
    const int64_t due = charged_due - cpu_advance(thread);
    const int64_t next = due > cpu_now ? due : due + ((cpu_now - due) / period + 1) * period;
    sampler_timer_set(thread->cpu_timer, TIMER_ABSTIME, next, period);
}

/*
 * The pacer's clock is not the thread's, so it may come up to one pace early. It also pays for the
 * signals that went unused during a long sample and the thread's turn after it.
 */
static int64_t take_at_pace(struct thread *thread, int64_t cpu_now)
{
    const int64_t pace = rings.pace;
    const int64_t unused = 2 * thread->sample_took;
    return sampler_take_cpu(thread, cpu_now + cpu_advance(thread) + pace,
                            pace + (unused > pace ? unused : 0));
}

/* The pacer pays for user mode, so what it leaves is the kernel's and waits for a tick there. */
static int64_t take_at_tick(struct thread *thread, int64_t cpu_now,
                            const struct kernel_stack *kernel)
{
    const bool may_wait = cpu_now - thread->cpu_paid < KERNEL_BACKLOG_NS ||
                          kernel->user_ticks < KERNEL_PATIENCE_TICKS;
    if (kernel->paced && !kernel->in_kernel && may_wait)
        return 0;
    return sampler_take_cpu(thread, cpu_now + cpu_advance(thread), INT64_MAX);
}

static int take_buffer(void)
{
    for (int i = 0; i < SAMPLER_BUFFERS; i++)
        if (!atomic_exchange_explicit(&sampler.buffer_taken[i], true, memory_order_acquire))
            return i;
    return -1;
}

static void record(struct thread *thread, const ucontext_t *context,
                   const struct kernel_stack *kernel, struct sample cpu, struct sample wall)
{
    struct frame no_buffer = frame_marker("[unsampled]");
    struct stack stack = {&no_buffer, 1};
    const int buffer = walker_has_room(thread, context) ? take_buffer() : -1;
    if (buffer >= 0) {
        const uint32_t depth = cpu.weight ? sampler.cpu.depth : sampler.wall.depth;
        stack = (struct stack){sampler.buffers + (size_t)buffer * SAMPLER_BUFFER_FRAMES, 0};
        for (; stack.depth < JP_MIN(kernel->depth, depth); stack.depth++)
            stack.frames[stack.depth] =
                (struct frame){.type = FRAME_KERNEL, .id = kernel->addresses[stack.depth]};
        walker_walk(thread, context, &stack, depth + 1);
        stack_truncate(&stack, depth);
    }

    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    if (thread->jni && buffer >= 0)
        wall.weight += wall_orphans_adopt(thread, name);
    cpu.stack = wall.stack = stack;
    cpu.thread = wall.thread = name;
    if (cpu.weight)
        table_add(&sampler.cpu.table, &cpu);
    if (wall.weight)
        table_add(&sampler.wall.table, &wall);
    if (buffer >= 0)
        atomic_store_explicit(&sampler.buffer_taken[buffer], false, memory_order_release);
}

static int64_t interrupts_during(int64_t cpu, const struct kernel_stack *kernel)
{
    const int64_t pace = rings.pace;
    return (kernel->noted ? cpu / JP_MIN(pace, RING_LONGEST_PERIOD_NS) : 0) +
           (kernel->paced ? cpu / pace : 0);
}

struct outcome {
    enum thinned_kind kind;
    int64_t interrupts; /* Of perf events, in the time that the sample stands for. */
    bool recorded;
};

static struct outcome sample_thread(struct thread *thread, const siginfo_t *info,
                                    const ucontext_t *context, int64_t cpu_now)
{
    struct sample cpu = {.count = 1};
    struct sample wall = {.count = 1, .state = "RUNNABLE"};
    struct kernel_stack kernel;
    if (info->si_code == POLL_IN) {
        kernel.noted = kernel.paced = true;
        kernel.depth = 0;
        cpu.weight = take_at_pace(thread, cpu_now);
    } else {
        ring_read(thread, context, &kernel);
        cpu.weight = take_at_tick(thread, cpu_now, &kernel);
        if (thread->wall_debtor == thread->serial)
            wall.weight = atomic_exchange(&thread->wall_owed, 0);
    }
    const bool is_owed = cpu.weight || wall.weight;
    if (is_owed)
        record(thread, context, &kernel, cpu, wall);
    return (struct outcome){wall.weight && !cpu.weight ? THIN_WALL : THIN_CPU,
                            interrupts_during((int64_t)cpu.weight, &kernel), is_owed};
}

/*
 * A sample that outlasts the period finds the next signal waiting. Taking that one too would keep
 * the thread at one instruction for ever, and the JVM from its next safepoint. So a thread runs for
 * as long as its last sample took, and what falls due meanwhile goes to the sample after.
 */
static bool has_had_its_turn(const struct thread *thread, int64_t cpu_now)
{
    return cpu_now < thread->sample_ended || cpu_now - thread->sample_ended >= thread->sample_took;
}

void sampler_on_signal(int signo, siginfo_t *info, void *context)
{
    const int interrupted_errno = errno;
    const int64_t cpu_now = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    struct thread *thread = thread_current();
    struct outcome outcome = {.kind = THIN_CPU};
    if (thread && info->si_code != POLL_IN && cpu_advance_update(thread, signo, cpu_now))
        slow_timer_down(thread, cpu_now);
    if (thread && has_had_its_turn(thread, cpu_now))
        outcome = sample_thread(thread, info, context, cpu_now);
    const int64_t cpu_after = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    if (outcome.recorded) {
        thread->sample_ended = cpu_after;
        thread->sample_took = cpu_after - cpu_now;
    }
    const int64_t used = cpu_after - cpu_now + UNSEEN_NS * (1 + outcome.interrupts);
    cost_add_cpu(used);
    budget_charge(outcome.kind, used);
    errno = interrupted_errno;
}
