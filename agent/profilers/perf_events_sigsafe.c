#include "profilers/perf_events.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

#define WORTH_EVENTS_NS (20 * JP_NANOS_PER_MILLI)
/* A thread gives up its events after this much CPU time without one tick in the kernel. */
#define QUIET_NS (3 * JP_NANOS_PER_SECOND)
/* The kernel's encodings of the caller's clocks that count ticks: all, and those in user mode. */
#define OWN_TICKS_CLOCK ((clockid_t)(~0U << 3 | 4))
#define OWN_USER_TICKS_CLOCK ((clockid_t)(~0U << 3 | 5))

struct perf_events perf_events;

/* A sample's words: header, count, that many addresses, register ABI, sp, pc. */
enum {
    WORD = sizeof(uint64_t),
    FIXED_WORDS = 5
};

static uint64_t word_at(const struct thread_events *events, uint64_t position)
{
    const volatile uint64_t *data =
        (const uint64_t *)((const char *)events->kernel_ring + perf_events.page_size);
    return data[position % perf_events.page_size / WORD];
}

static uint64_t read_head(const struct thread_events *events)
{
    return __atomic_load_n(&events->kernel_ring->data_head, __ATOMIC_ACQUIRE);
}

/* Tells whether the sample of `size` bytes at `position` was taken from where `context` stands. */
static bool read_sample(const struct thread_events *events, uint64_t position, uint64_t size,
                        const ucontext_t *context, struct kernel_stack *out)
{
    const uint64_t count = word_at(events, position + WORD);
    const uint64_t last = position + size - WORD;
    const struct registers at = registers_of(context);
    if (size / WORD != count + FIXED_WORDS || word_at(events, last - WORD) != at.sp ||
        word_at(events, last) != at.pc)
        return false;
    for (uint64_t i = 0; i < count && out->depth < KERNEL_MAX_FRAMES; i++) {
        const uint64_t address = word_at(events, position + (2 + i) * WORD);
        if (address < (uint64_t)PERF_CONTEXT_MAX)
            out->addresses[out->depth++] = address;
    }
    return true;
}

/*
 * The kernel writes backwards from 0 and over the oldest records, so the newest is at the head.
 * A system call site enters the kernel every time, so an old stack from it is still good. Any other
 * instruction got there by a fault or an interrupt, so its stack is used only once.
 */
static void search(struct thread_events *events, const ucontext_t *context,
                   struct kernel_stack *out)
{
    const uint64_t head = read_head(events);
    const uint64_t unread = (out->in_kernel ? 0 : events->head_seen) - head;
    const uint64_t end = unread < perf_events.page_size ? unread : perf_events.page_size;
    events->head_seen = head;

    for (uint64_t offset = 0; offset < end;) {
        const union {
            uint64_t word;
            struct perf_event_header header;
        } record = {.word = word_at(events, head + offset)};
        const uint64_t size = record.header.size;
        if (size == 0 || offset + size > end)
            break;
        if (record.header.type == PERF_RECORD_SAMPLE &&
            read_sample(events, head + offset, size, context, out)) {
            out->in_kernel = true;
            if (head - read_head(events) + offset + size > perf_events.page_size)
                out->depth = 0; /* Overwritten meanwhile. */
            break;
        }
        offset += size;
    }
}

/* The kernel event costs an interrupt each period, even if the thread is in user mode. */
static bool needs_events(struct thread_events *events, int64_t cpu_ns)
{
    /* A thread that is gone within a period or two would never read its ring. */
    if (cpu_ns < WORTH_EVENTS_NS)
        return false;
    if (perf_events.user_period_ns < perf_events.tick_ns)
        return true;
    const int64_t all = jp_clock_nanos(OWN_TICKS_CLOCK);
    const int64_t system = all - jp_clock_nanos(OWN_USER_TICKS_CLOCK);
    if (all <= 0 || system != events->system_time || cpu_ns < events->cpu_at_system_time) {
        events->system_time = system;
        events->cpu_at_system_time = cpu_ns;
    }
    return cpu_ns - events->cpu_at_system_time < QUIET_NS;
}

void perf_events_read(const struct thread *thread, int64_t cpu_ns, const ucontext_t *context,
                      struct kernel_stack *out)
{
    out->has_kernel_event = out->has_user_event = false;
    out->in_kernel = returns_from_system_call(context);
    out->depth = out->user_ticks = 0;
    if (!perf_events.on)
        return;

    struct thread_events *events = &perf_events.slots[thread_slot(thread)];
    const uint32_t serial = thread->serial;
    const bool has_asked = events->wanted == serial;
    if (needs_events(events, cpu_ns) != has_asked) {
        events->wanted = has_asked ? 0 : serial;
        sem_post(&perf_events.work);
    } else if (has_asked && !atomic_exchange_explicit(&events->busy, true, memory_order_acquire)) {
        if (events->kernel_ring && events->serial == serial) {
            out->has_kernel_event = true;
            out->has_user_event = events->user_event != NULL;
            search(events, context, out);
        }
        atomic_store_explicit(&events->busy, false, memory_order_release);
    }
    out->user_ticks = events->user_ticks = out->in_kernel ? 0 : events->user_ticks + 1;
}

int64_t perf_events_interrupts(const struct kernel_stack *kernel, int64_t cpu_ns)
{
    const int64_t period = perf_events.user_period_ns;
    return (kernel->has_kernel_event ? cpu_ns / JP_MIN(period, KERNEL_EVENT_LONGEST_PERIOD_NS)
                                     : 0) +
           (kernel->has_user_event ? cpu_ns / period : 0);
}
