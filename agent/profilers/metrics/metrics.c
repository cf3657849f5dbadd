/* The ProcessInfo, CpuAndMemory, IO and ThreadInfo records. */
#include "jvm/collections.h"
#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/vm_structs.h"
#include "jvmpulse/buffer.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "jvmpulse/util.h"
#include "profilers/cpu_wait.h"
#include "profilers/metrics/cgroup.h"
#include "profilers/metrics/children.h"
#include "profilers/metrics/jvm_figures.h"
#include "profilers/metrics/procfs.h"
#include "profilers/metrics/rss_parts.h"
#include "profilers/pressure/pressure.h"
#include "sampling/profiler.h"
#include "support/secrets.h"
#include "support/wait.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* ProcessInfo: how the process was started, with secrets masked. */

enum {
    TEXT_MAX_SIZE = 128 * 1024
};

/* Takes over `masked`. Text is cut only after masking, since half a URL would hide its secret. */
static void set_text(json_t *record, const char *field, char *masked)
{
    const size_t size = masked ? strlen(masked) : 0;
    json_object_set_new(record, field,
                        jp_json_text(masked ? masked : "", JP_MIN(size, TEXT_MAX_SIZE)));
    if (size > TEXT_MAX_SIZE)
        json_object_set_new(record, "truncated", json_true());
    free(masked);
}

static void set_known_text(json_t *record, const char *field, const char *text)
{
    if (text)
        set_text(record, field, secrets_mask(text));
}

/* The JVM's own list also has what came from JAVA_TOOL_OPTIONS and from argument files. */
static void describe_jvm_arguments(json_t *record)
{
    char **const *arguments = vm_static("Arguments", "_jvm_args_array");
    const int *count = vm_static("Arguments", "_num_jvm_args");
    JP_AUTO_BUFFER struct jp_buffer list = {0};
    for (int i = 0; arguments && count && i < *count; i++) {
        const char *argument = (*arguments)[i];
        jp_buffer_append(&list, argument, strlen(argument) + 1);
        int64_t bytes = 0;
        if (strncmp(argument, "-Xmx", 4) == 0 && jp_parse_size(argument + 4, &bytes) == 0)
            procfs_set_known(record, "xmxBytes", bytes);
    }
    set_text(record, "jvmInputArguments", secrets_mask_arguments(list.data, list.size));
}

static void describe_command_line(json_t *record)
{
    size_t size = 0;
    JP_AUTO_FREE char *arguments = procfs_read("/proc/self", "cmdline", &size);
    set_text(record, "cmdline", secrets_mask_arguments(arguments, size));
    json_object_set_new(record, "appJar", json_null());
    json_object_set_new(record, "appClass", json_null());
    const char *flag = "";
    for (size_t at = 0; at < size; at += strlen(flag) + 1) {
        if (strcmp(flag, "--jar") == 0)
            set_known_text(record, "appJar", arguments + at);
        if (strcmp(flag, "--class") == 0)
            set_known_text(record, "appClass", arguments + at);
        flag = arguments + at;
    }
}

/* JDK 8's HotSpot calls itself 25.x, and names the Java release only in its long description. */
static char *runtime_version(void)
{
    const char *const *description = vm_static("Abstract_VM_Version", "_s_internal_vm_info_string");
    const char *release = description && *description ? strstr(*description, "(1.8.") : NULL;
    if (jvm_version() == 8 && release)
        return strndup(release + 1, strcspn(release + 1, ")"));
    return identity_property("java.vm.version");
}

/* Adds the fields of a ProcessInfo record. Runs no Java code, since the application is starting. */
static void process_info_describe(json_t *record)
{
    JP_AUTO_FREE char *class_path = identity_property("java.class.path");
    json_object_set_new(record, "agentVersion", json_string(JP_VERSION));
    procfs_set_known(record, "pid", getpid());
    procfs_set_known(record, "processStartMillis", procfs_process_start_millis());
    set_text(record, "jvmName", identity_property("java.vm.name"));
    set_text(record, "jvmVersion", runtime_version());
    set_known_text(record, "mainClass", identity_main_class());
    set_known_text(record, "mainJar", identity_main_jar());
    set_known_text(record, "jvmClassPath", class_path ? class_path : "");
    describe_jvm_arguments(record);
    describe_command_line(record);
}

/* The records of each window. */

#define LOAD_UNKNOWN (-1.0)

enum {
    START_UP_MS = 1000
};

struct cpu_reading {
    int64_t monotonic_ns;
    int64_t process_ns;
    struct host_ticks host;
};

/* For all that needs no JVM, which a report reads while the window thread is stuck in it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cgroup cgroup = {.root = ""};
static struct cpu_reading previous;
static _Atomic int64_t previous_end_ms;
static int64_t report_start_ms;          /* Of the latest window, if a report has ended it. */
static _Atomic int available_processors; /* 0 until the JVM has been asked. */

static struct cpu_reading read_own_cpu(void)
{
    return (struct cpu_reading){
        .monotonic_ns = jp_monotonic_nanos(),
        .process_ns = jp_clock_nanos(CLOCK_PROCESS_CPUTIME_ID),
    };
}

/* Enters the JVM. */
static void ask_for_processors(void)
{
    jint (*count)(void) = jvm_symbol("JVM_ActiveProcessorCount");
    available_processors = count ? count() : (int)sysconf(_SC_NPROCESSORS_ONLN);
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
    const int processors = available_processors;
    const double cores = (double)(now.process_ns - previous.process_ns) /
                         (double)JP_MAX(now.monotonic_ns - previous.monotonic_ns, 1);
    json_object_set_new(record, "processCpuTime", json_integer(now.process_ns));
    procfs_set_known(record, "cpuWaitNanos", cpu_wait_total());
    json_object_set_new(record, "processCpuCores", json_real(cores));
    json_object_set_new(record, "processCpuLoad",
                        json_real(processors ? JP_MIN(cores / processors, 1.0) : LOAD_UNKNOWN));
    json_object_set_new(record, "systemCpuLoad", json_real(host_load(previous.host, now.host)));
    if (processors)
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

static enum urgency urgency_of(const struct window *window)
{
    if (window->report != REPORT_NONE || window->final)
        return URGENT;
    return pressure_window_ms() ? HURRIED : ROUTINE;
}

/* The collector's own count, which some bring up to date only when they collect. */
static void describe_heap_without_jvm(json_t *record)
{
    const int64_t used = collections_heap_used();
    if (used <= 0)
        return;
    json_object_set_new(record, "heapMemoryTotalUsed", json_real((double)used));
    json_object_set_new(record, "heapMemoryMax", json_real((double)collections_heap_limit()));
}

/* Under the lock. */
static void describe_process(const struct window *window, json_t *memory)
{
    describe_cpu(memory);
    if (window->report == REPORT_CRASH) {
        JP_AUTO_FREE char *status = procfs_read("/proc/self", "status", NULL);
        procfs_describe_memory(memory, status);
    } else {
        const enum urgency urgency = urgency_of(window);
        rss_parts_describe(memory, urgency, window->report != REPORT_NONE);
        children_describe(memory, urgency);
    }
    pressure_describe(memory);
}

/* Without `jni`, only the heap and what Linux tells. */
static void emit_figures(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    const int64_t start_ms = previous_end_ms;
    json_auto_t *memory = new_window_record(window);
    json_auto_t *io = new_window_record(window);
    json_auto_t *threads = jni ? new_window_record(window) : NULL;
    if (jni) {
        ask_for_processors();
        jvm_figures_describe(jni, memory, threads);
        pthread_mutex_lock(&lock);
    } else {
        describe_heap_without_jvm(memory);
        /* The thread that holds the lock may have crashed. */
        if (!lock_until(&lock, jp_monotonic_nanos() + JP_NANOS_PER_SECOND / 2))
            return;
    }
    /* A report may have covered this time, while the window thread waited for the JVM. */
    const bool is_covered = previous_end_ms != start_ms || window->end_ms == report_start_ms;
    if (!is_covered) {
        report_start_ms = jni ? 0 : window->start_ms;
        describe_process(window, memory);
        previous_end_ms = window->end_ms;
    }
    pthread_mutex_unlock(&lock);
    if (is_covered)
        return;
    procfs_describe_io(io);
    sink_emit(sink, "CpuAndMemory", json_incref(memory));
    sink_emit(sink, "IO", json_incref(io));
    if (jni)
        sink_emit(sink, "ThreadInfo", json_incref(threads));
}

static void metrics_start(JNIEnv *jni, const struct options *options)
{
    if (!previous.monotonic_ns)
        previous = read_own_cpu();
    jvm_figures_prepare(jni);
    cpu_wait_follow_threads();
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
    pthread_mutex_lock(&lock);
    take_host_baselines();
    rss_parts_prepare();
    pthread_mutex_unlock(&lock);
    ask_for_processors();
    json_t *info = new_record();
    process_info_describe(info);
    sink_emit(sink, "ProcessInfo", info);
}

static void metrics_drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (!previous_end_ms) {
        previous_end_ms = window->start_ms;
        /* A brief first window joins the next: its rates would show only the JVM's start. */
        const bool may_be_last = !jni || window->final || pressure_window_ms();
        if (!may_be_last && window->end_ms - window->start_ms < START_UP_MS)
            return;
    }
    /* So does one that would lack the JVM's figures, if a next is to be expected. */
    if (window->report != REPORT_FULL_HEAP)
        emit_figures(jni, window, sink);
}

const struct profiler metrics_profiler = {
    .name = "metrics",
    .enters_jvm = true,
    .is_reentrant = true,
    .start = metrics_start,
    .announce = metrics_announce,
    .drain = metrics_drain,
};
