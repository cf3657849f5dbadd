#include "profilers/metrics/metrics.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "profilers/metrics/buffer_pools.h"
#include "profilers/metrics/cgroup.h"
#include "profilers/metrics/jvm_figures.h"
#include "profilers/metrics/process_info.h"
#include "profilers/metrics/procfs.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define LOAD_UNKNOWN (-1.0)

enum {
    START_UP_MS = 1000
};

struct cpu_reading {
    int64_t monotonic_ns;
    int64_t process_ns;
    struct host_ticks host;
};

static struct cgroup cgroup = {.root = ""};
static struct cpu_reading previous;
static int64_t previous_end_ms;

static struct cpu_reading read_own_cpu(void)
{
    return (struct cpu_reading){
        .monotonic_ns = jp_monotonic_nanos(),
        .process_ns = jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID),
    };
}

static int available_processors(void)
{
    jint (*count)(void) = jvm_symbol("JVM_ActiveProcessorCount");
    return count ? count() : (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static double host_load(struct host_ticks before, struct host_ticks now)
{
    if (before.total < 0 || now.total <= before.total)
        return LOAD_UNKNOWN;
    const double load = (double)(now.busy - before.busy) / (double)(now.total - before.total);
    return JP_MAX(0.0, JP_MIN(load, 1.0));
}

static void describe_cpu(json_t *record)
{
    struct cpu_reading now = read_own_cpu();
    now.host = procfs_host_ticks();
    const int processors = available_processors();
    const double cores = (double)(now.process_ns - previous.process_ns) /
                         (double)JP_MAX(now.monotonic_ns - previous.monotonic_ns, 1);
    json_object_set_new(record, "processCpuTime", json_integer(now.process_ns));
    json_object_set_new(record, "processCpuCores", json_real(cores));
    json_object_set_new(record, "processCpuLoad", json_real(JP_MIN(cores / processors, 1.0)));
    json_object_set_new(record, "systemCpuLoad", json_real(host_load(previous.host, now.host)));
    json_object_set_new(record, "availableProcessors", json_integer(processors));
    json_t *container = cgroup_sample(&cgroup, now.monotonic_ns);
    if (container)
        json_object_set_new(record, "container", container);
    previous = now;
}

static json_t *new_record(void)
{
    char name[HOST_NAME_MAX + 16];
    snprintf(name, sizeof name, "%d@%s", getpid(), identity_host());
    return json_pack("{so}", "name", jp_json_cstring(name));
}

static json_t *new_window_record(const struct window *window)
{
    json_t *record = new_record();
    json_object_set_new(record, "startMillis", json_integer(previous_end_ms));
    json_object_set_new(record, "endMillis", json_integer(window->end_ms));
    return record;
}

static void emit_figures(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    json_t *memory = new_window_record(window);
    json_t *io = new_window_record(window);
    json_t *threads = new_window_record(window);
    describe_cpu(memory);
    jvm_figures_describe(jni, memory, threads);
    procfs_describe_memory(memory);
    procfs_describe_io(io);
    sink_emit(sink, "CpuAndMemory", memory);
    sink_emit(sink, "IO", io);
    sink_emit(sink, "ThreadInfo", threads);
    previous_end_ms = window->end_ms;
}

static void metrics_start(JNIEnv *jni, const struct options *options)
{
    if (!previous.monotonic_ns)
        previous = read_own_cpu();
    buffer_pools_prepare(jni);
}

/* These read files, so they wait for the window thread and do not hold up `main`. */
static void take_host_baselines(void)
{
    static bool taken;
    if (taken)
        return;
    taken = true;
    previous.host = procfs_host_ticks();
    json_decref(cgroup_sample(&cgroup, jp_monotonic_nanos()));
}

static void metrics_announce(JNIEnv *jni, struct record_sink *sink)
{
    take_host_baselines();
    json_t *info = new_record();
    process_info_describe(info);
    sink_emit(sink, "ProcessInfo", info);
}

static void metrics_drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (!previous_end_ms) {
        previous_end_ms = window->start_ms;
        /* A brief first window joins the next: its rates would show only the JVM's start. */
        if (!window->final && window->end_ms - window->start_ms < START_UP_MS)
            return;
    }
    emit_figures(jni, window, sink);
}

const struct profiler metrics_profiler = {
    .name = "metrics",
    .start = metrics_start,
    .announce = metrics_announce,
    .drain = metrics_drain,
};
