#include "profilers/sampler.h"

#include "jvmpulse/clock.h"
#include "stacks/walker.h"
#include "support/cost.h"

#include <errno.h>

struct sampler sampler = {
    .cpu = {.kind = "cpu", .unit = "nanoseconds"},
    .wall = {.kind = "wall", .unit = "nanoseconds"},
};

/* Weights follow the thread's CPU clock, so a signal that comes late or not at all loses none. */
int64_t sampler_take_periods(struct thread *thread, int64_t cpu_now, int64_t period)
{
    int64_t due = thread->cpu_due;
    if (period == 0 || cpu_now < due)
        return 0;
    const int64_t periods = (cpu_now - due) / period + 1;
    return atomic_compare_exchange_strong(&thread->cpu_due, &due, due + periods * period) ? periods
                                                                                          : 0;
}

static int take_buffer(void)
{
    for (int i = 0; i < SAMPLER_BUFFERS; i++)
        if (!atomic_exchange_explicit(&sampler.buffer_taken[i], true, memory_order_acquire))
            return i;
    return -1;
}

static void record(struct thread *thread, const ucontext_t *context, struct sample cpu,
                   struct sample wall)
{
    struct frame no_buffer = frame_marker("[unsampled]");
    struct stack stack = {&no_buffer, 1};
    const int buffer = take_buffer();
    if (buffer >= 0) {
        const uint32_t depth = cpu.weight ? sampler.cpu.depth : sampler.wall.depth;
        stack = (struct stack){sampler.buffers + (size_t)buffer * SAMPLER_BUFFER_FRAMES, 0};
        walker_walk(thread, context, &stack, depth + 1);
        stack_truncate(&stack, depth);
    }

    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    cpu.stack = wall.stack = stack;
    cpu.thread = wall.thread = name;
    if (cpu.weight)
        table_add(&sampler.cpu.table, &cpu);
    if (wall.weight)
        table_add(&sampler.wall.table, &wall);
    if (buffer >= 0)
        atomic_store_explicit(&sampler.buffer_taken[buffer], false, memory_order_release);
}

static void sample_current_thread(const ucontext_t *context)
{
    struct thread *thread = thread_current();
    if (!thread)
        return;
    const int64_t period = sampler.cpu_period;
    const int64_t periods =
        sampler_take_periods(thread, jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID), period);
    const struct sample cpu = {.weight = periods * period, .count = 1};
    const struct sample wall = {
        .weight = atomic_exchange(&thread->wall_owed, 0), .count = 1, .state = "RUNNABLE"};
    if (cpu.weight || wall.weight)
        record(thread, context, cpu, wall);
}

void sampler_on_signal(int signo, siginfo_t *info, void *context)
{
    const int interrupted_errno = errno;
    const int64_t start = jp_monotonic_nanos();
    sample_current_thread(context);
    cost_add_cpu(jp_monotonic_nanos() - start);
    errno = interrupted_errno;
}
