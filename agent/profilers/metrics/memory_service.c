#include "profilers/metrics/memory_service.h"

#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/memory_layout.h"

#include <errno.h>

enum {
    MAX_ATTEMPTS = 8
};

static struct memory_layout layout;
static int layout_error = -EAGAIN;

static struct {
    struct memory_usage jvms; /* As last read. */
    struct memory_usage reported;
} peaks[MEMORY_SERVICE_MAX];

/* Like any call that enters the JVM, this one returns only while no safepoint is in force. */
static void await_end_of_pause(void)
{
    jlong (*total_memory)(void) = jvm_symbol("JVM_TotalMemory");
    if (total_memory)
        total_memory();
}

static int64_t count_collections(void)
{
    int64_t sum = 0;
    for (size_t i = 0; i < layout.collector_count; i++)
        sum += layout.collectors[i].totals->count;
    return sum;
}

static void read_once(struct memory_reading *out)
{
    out->pool_count = layout.pool_count;
    for (size_t i = 0; i < layout.pool_count; i++) {
        const volatile struct memory_pool *pool = layout.pools[i].object;
        out->pools[i] = (struct pool_reading){
            .name = pool->name,
            .is_heap = pool->type == POOL_HEAP,
            .usage = layout.pools[i].get_usage(pool),
            .peak = pool->peak,
        };
    }
    out->collector_count = layout.collector_count;
    for (size_t i = 0; i < layout.collector_count; i++)
        out->collectors[i] = (struct collector_reading){
            .name = layout.collectors[i].name,
            .count = layout.collectors[i].totals->count,
            .millis = layout.collectors[i].totals->nanos / JP_NANOS_PER_MILLI,
        };
}

/*
 * A pause does not stop native code, and in mid-pause an object may count in two pools or in none.
 * So a reading stands only if no collection was counted between two moments outside any pause.
 */
static bool read_between_pauses(struct memory_reading *out)
{
    await_end_of_pause();
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        const int64_t collections = count_collections();
        read_once(out);
        await_end_of_pause();
        if (count_collections() == collections)
            return true;
    }
    return false;
}

static struct memory_usage larger(struct memory_usage a, struct memory_usage b)
{
    return (struct memory_usage){a.initial, JP_MAX(a.used, b.used),
                                 JP_MAX(a.committed, b.committed), JP_MAX(a.max, b.max)};
}

/*
 * The JVM raises a peak only now and then, and whenever getPeakUsage() asks for it. The agent
 * writes nothing to the JVM, so it keeps what it has seen itself, until resetPeakUsage() makes the
 * JVM's peak fall.
 */
static void raise_peaks(struct memory_reading *reading)
{
    for (size_t i = 0; i < reading->pool_count; i++) {
        struct pool_reading *pool = &reading->pools[i];
        if (pool->peak.used < peaks[i].jvms.used || pool->peak.committed < peaks[i].jvms.committed)
            peaks[i].reported = (struct memory_usage){0};
        peaks[i].jvms = pool->peak;
        pool->peak = larger(larger(pool->peak, pool->usage), peaks[i].reported);
        peaks[i].reported = pool->peak;
    }
}

int memory_service_read(struct memory_reading *out)
{
    if (layout_error && layout_error != -ENOTSUP)
        layout_error = memory_layout_find(&layout);
    if (layout_error)
        return layout_error;
    if (!read_between_pauses(out))
        return -EBUSY;
    raise_peaks(out);
    return 0;
}
