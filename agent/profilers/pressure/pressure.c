#include "profilers/pressure/pressure.h"

#include "jvm/collections.h"
#include "jvmpulse/clock.h"
#include "profilers/metrics/cgroup.h"
#include "profilers/pressure/gauge.h"
#include "profilers/profiler.h"

/* A reading waits this many times what the last one took, as memory.stat can be slow. */
#define WAIT_PER_COST 100
#define LONGEST_WAIT_NS JP_NANOS_PER_SECOND
#define FIND_GROUP_EVERY_NS (10 * JP_NANOS_PER_SECOND)

static struct cgroup cgroup = {.root = ""};
static struct cgroup_memory group;
static struct gauge container;
static struct gauge heap;
static int64_t find_group_at_ns;
static int64_t read_at_ns;

static void take_readings(void)
{
    const int64_t now_ns = jp_monotonic_nanos();
    if (now_ns >= find_group_at_ns) {
        find_group_at_ns = now_ns + FIND_GROUP_EVERY_NS;
        cgroup_find_memory(&cgroup, &group);
    }
    const int64_t now_ms = now_ns / JP_NANOS_PER_MILLI;
    const int64_t used = group.limit > 0 ? cgroup_unreclaimable(&group) : -1;
    const int64_t limit = used >= 0 ? group.limit + group.swap_room : 0;
    gauge_add(&container, (struct gauge_reading){now_ms, used, limit});
    gauge_add(&heap,
              (struct gauge_reading){now_ms, collections_heap_floor(), collections_heap_limit()});
}

static int64_t poll(JNIEnv *jni)
{
    if (jp_monotonic_nanos() < read_at_ns)
        return read_at_ns;
    const int64_t cpu_before = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    const bool finds_group = jp_monotonic_nanos() >= find_group_at_ns;
    take_readings();
    const int64_t cost = finds_group ? 0 : jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
    const int64_t wait = JP_MAX(gauge_patience_ms(&container) * JP_NANOS_PER_MILLI,
                                JP_MIN(cost * WAIT_PER_COST, LONGEST_WAIT_NS));
    return read_at_ns = jp_monotonic_nanos() + wait;
}

/* A full heap is never the end without a last report, so it needs no windows of the shortest kind.
 */
int64_t pressure_window_ms(void)
{
    if (container.window_ms)
        return container.window_ms;
    return heap.window_ms ? GAUGE_SHORT_WINDOW_MS : 0;
}

void pressure_describe(json_t *record)
{
    take_readings();
    const struct gauge *gauge = container.window_ms ? &container : &heap;
    if (gauge->window_ms)
        json_object_set_new(
            record, "pressure",
            json_pack("{ss sI sI sI sI}", "memory", gauge == &heap ? "heap" : "container",
                      "usedBytes", (json_int_t)gauge->latest.used, "limitBytes",
                      (json_int_t)gauge->latest.limit, "growthBytesPerSecond",
                      (json_int_t)gauge->growth, "windowMillis", (json_int_t)pressure_window_ms()));
}

static void load(const struct options *options)
{
    collections_load();
}

static void start(JNIEnv *jni, const struct options *options)
{
    collections_follow();
}

const struct profiler pressure_profiler = {
    .name = "pressure",
    .load = load,
    .start = start,
    .poll = poll,
};
