#include "profilers/cpu_ring.h"

#include "jvmpulse/clock.h"
#include "profilers/sampler.h"

#define WORTH_EVENTS_NS (20 * JP_NANOS_PER_MILLI)
/* Of CPU time without one tick in the kernel. */
#define QUIET_NS (3 * JP_NANOS_PER_SECOND)
/* The kernel's encodings of the caller's clocks that count ticks: all, and those in user mode. */
#define OWN_TICKS_CLOCK ((clockid_t)(~0U << 3 | 4))
#define OWN_USER_TICKS_CLOCK ((clockid_t)(~0U << 3 | 5))

struct rings rings;

/* A sample's words: header, count, that many addresses, register ABI, sp, pc. */
enum {
    WORD = sizeof(uint64_t),
    FIXED_WORDS = 5
};

static uint64_t word_at(const struct ring *ring, uint64_t position)
{
    const volatile uint64_t *data = (const uint64_t *)((const char *)ring->notes + rings.page_size);
    return data[position % rings.page_size / WORD];
}

static uint64_t read_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->notes->data_head, __ATOMIC_ACQUIRE);
}

/* Tells whether the sample of `size` bytes at `position` was taken from where `context` stands. */
static bool read_sample(const struct ring *ring, uint64_t position, uint64_t size,
                        const ucontext_t *context, struct kernel_stack *out)
{
    const uint64_t count = word_at(ring, position + WORD);
    const uint64_t last = position + size - WORD;
    const struct registers at = registers_of(context);
    if (size / WORD != count + FIXED_WORDS || word_at(ring, last - WORD) != at.sp ||
        word_at(ring, last) != at.pc)
        return false;
    for (uint64_t i = 0; i < count && out->depth < RING_MAX_FRAMES; i++) {
        const uint64_t address = word_at(ring, position + (2 + i) * WORD);
        if (address < (uint64_t)PERF_CONTEXT_MAX)
            out->addresses[out->depth++] = address;
    }
    return true;
}

/*
 * The kernel writes backwards from 0 and over the oldest records, so the newest is at the head.
 * A call site enters the kernel every time, and its notes stay good. Elsewhere it was a fault or an
 * interrupt, whose note counts only once.
 */
static void search(struct ring *ring, const ucontext_t *context, struct kernel_stack *out)
{
    const uint64_t head = read_head(ring);
    const uint64_t unread = (out->in_kernel ? 0 : ring->head_seen) - head;
    const uint64_t end = unread < rings.page_size ? unread : rings.page_size;
    ring->head_seen = head;

    for (uint64_t offset = 0; offset < end;) {
        const union {
            uint64_t word;
            struct perf_event_header header;
        } record = {.word = word_at(ring, head + offset)};
        const uint64_t size = record.header.size;
        if (size == 0 || offset + size > end)
            break;
        if (record.header.type == PERF_RECORD_SAMPLE &&
            read_sample(ring, head + offset, size, context, out)) {
            out->in_kernel = true;
            if (head - read_head(ring) + offset + size > rings.page_size)
                out->depth = 0; /* Overwritten meanwhile. */
            break;
        }
        offset += size;
    }
}

/* Notes cost an interrupt each, also where there is nothing to note. */
static bool needs_events(struct ring *ring, int64_t cpu_ns)
{
    /* A thread that is gone within a period or two would never read its ring. */
    if (cpu_ns < WORTH_EVENTS_NS)
        return false;
    if (rings.pace < sampler.tick)
        return true;
    const int64_t all = jp_clock_nanos(OWN_TICKS_CLOCK);
    const int64_t system = all - jp_clock_nanos(OWN_USER_TICKS_CLOCK);
    if (all <= 0 || system != ring->system_time || cpu_ns < ring->cpu_at_system_time) {
        ring->system_time = system;
        ring->cpu_at_system_time = cpu_ns;
    }
    return cpu_ns - ring->cpu_at_system_time < QUIET_NS;
}

void ring_read(const struct thread *thread, int64_t cpu_ns, const ucontext_t *context,
               struct kernel_stack *out)
{
    out->noted = out->paced = false;
    out->in_kernel = returns_from_system_call(context);
    out->depth = out->user_ticks = 0;
    if (!rings.on)
        return;

    struct ring *ring = &rings.slots[thread_slot(thread)];
    const uint32_t serial = thread->serial;
    const bool has_asked = ring->wanted == serial;
    if (needs_events(ring, cpu_ns) != has_asked) {
        ring->wanted = has_asked ? 0 : serial;
        sem_post(&rings.work);
    } else if (has_asked && !atomic_exchange_explicit(&ring->busy, true, memory_order_acquire)) {
        if (ring->notes && ring->serial == serial) {
            out->noted = true;
            out->paced = ring->pacer != NULL;
            search(ring, context, out);
        }
        atomic_store_explicit(&ring->busy, false, memory_order_release);
    }
    out->user_ticks = ring->user_ticks = out->in_kernel ? 0 : ring->user_ticks + 1;
}
