#include "profilers/pressure/pressure.h"

#include "jvm/collections.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/cgroup.h"
#include "profilers/pressure/gauge.h"
#include "profilers/pressure/tripwire.h"
#include "sampling/profiler.h"

#include <fcntl.h>

/* Readings come as often as growth at this rate asks for. They alone see other processes grow. */
#define STEADY_BYTES_PER_MS (256 << 10)
#define SHORTEST_WAIT_MS 250
#define LONGEST_WAIT_MS 1000
/* About what a thread can fault in. The tripwire is set for that. */
#define BURST_BYTES_PER_MS (2 << 20)
#define TRIPS_IN_ROOM 4
#define LEAST_TRIP_BYTES (4 << 20)
#define SHORTEST_SPACING_MS 10
#define FIND_GROUP_EVERY_NS (10 * JP_NANOS_PER_SECOND)

static struct cgroup cgroup = {.root = ""};
static struct cgroup_memory group;
static struct gauge container;
static struct gauge heap;
static int64_t find_group_at_ns;
static int64_t read_at_ns;
static bool has_tripwire;

static void plan_next_reading(int64_t now_ns)
{
    const bool has_limit = container.latest.limit > 0;
    const int64_t room = has_limit ? container.latest.limit - container.latest.used : INT64_MAX;
    const int64_t wait_ms = JP_MIN(room / STEADY_BYTES_PER_MS, LONGEST_WAIT_MS);
    read_at_ns = now_ns + JP_MAX(wait_ms, SHORTEST_WAIT_MS) * JP_NANOS_PER_MILLI;

    if (has_limit && tripwire.statm < 0)
        tripwire.statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    const int64_t pages = has_limit ? tripwire_resident_pages() : -1;
    const int64_t step = JP_MAX(room / TRIPS_IN_ROOM, LEAST_TRIP_BYTES);
    const int64_t spacing_ms = JP_MIN(step / BURST_BYTES_PER_MS / 2, LONGEST_WAIT_MS);
    tripwire.spacing_ns = JP_MAX(spacing_ms, SHORTEST_SPACING_MS) * JP_NANOS_PER_MILLI;
    has_tripwire = pages > 0;
    tripwire.pages = has_tripwire ? pages + step / sysconf(_SC_PAGESIZE) : 0;
}

static void take_readings(void)
{
    const int64_t now_ns = jp_monotonic_nanos();
    const bool may_be_swapping =
        group.swap_room > 0 && container.latest.used > group.limit / 10 * 9;
    if (now_ns >= find_group_at_ns || may_be_swapping) {
        find_group_at_ns = now_ns + FIND_GROUP_EVERY_NS;
        cgroup_find_memory(&cgroup, &group);
    }
    const int64_t now_ms = now_ns / JP_NANOS_PER_MILLI;
    const int64_t resident = group.limit > 0 ? cgroup_unreclaimable(&group) : -1;
    const int64_t used = resident + group.swapped;
    const int64_t limit = resident >= 0 ? group.limit + group.swapped + group.swap_room : 0;
    gauge_add(&container, (struct gauge_reading){now_ms, used, limit});
    /* Below that, a healthy heap fills quickly too, between two marking cycles. */
    const int64_t floor = collections_heap_floor();
    const int64_t heap_limit = collections_heap_limit();
    gauge_add(&heap,
              (struct gauge_reading){now_ms, floor, floor > heap_limit / 10 * 8 ? heap_limit : 0});
    plan_next_reading(now_ns);
}

/* A reading that is nearly due is taken along, to save a waking. */
static int64_t poll(JNIEnv *jni)
{
    const int64_t soon_ns = jp_monotonic_nanos() + SHORTEST_WAIT_MS / 2 * JP_NANOS_PER_MILLI;
    if (soon_ns >= read_at_ns || (has_tripwire && !tripwire.pages))
        take_readings();
    return read_at_ns;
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
