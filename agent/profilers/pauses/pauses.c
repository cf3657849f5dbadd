/*
 * The Pause records. JVMTI announces each garbage collection, and its callbacks queue a reading of
 * the JVM's totals. Nothing announces other safepoints, so the window thread polls for them. It
 * passes both kinds of reading to the ledger of safepoints.h.
 */
#include "hotspot/vm_operations.h"
#include "jvm/collections.h"
#include "jvm/jvm.h"
#include "jvm/perf_counters.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/pauses/safepoints.h"
#include "sampling/profiler.h"
#include "sampling/samples.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define FLOOR_NS 10000
#define PAUSES_PER_WINDOW 50
#define QUEUE_SIZE 256
/* Polls come this often while there is more than they can keep apart, and then ever more seldom. */
#define SHORTEST_POLL_NS (10 * JP_NANOS_PER_MILLI)
#define LONGEST_POLL_NS (250 * JP_NANOS_PER_MILLI)
#define SEARCH_DELAY_NS (50 * JP_NANOS_PER_MILLI)
#define READING_ATTEMPTS 3
#define FIRST_JDK_TO_EXCLUDE_SYNC 13

/* The JVM's figures. Any may be NULL. */

enum {
    GENERATIONS = 2
};

static struct {
    const volatile int64_t *begun, *sync, *held, *application;
    const volatile int64_t *collections[GENERATIONS];
    const char *cause;
    const char *last_cause;
} counters;

static int64_t sum(const volatile int64_t *const *values, size_t count)
{
    int64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += values[i] ? *values[i] : 0;
    return total;
}

static void find_heap_counters(void)
{
    char name[64];
    for (int generation = 0; generation < GENERATIONS; generation++) {
        snprintf(name, sizeof(name), "sun.gc.collector.%d.invocations", generation);
        counters.collections[generation] = perf_counter_long(name);
    }
    /* Where ZGC has generations, their cycles overlap and overwrite each other's cause. */
    if (!jvm_has_generational_zgc()) {
        counters.cause = perf_counter_text("sun.gc.cause");
        counters.last_cause = perf_counter_text("sun.gc.lastCause");
    }
}

/* Tells whether there are totals of safepoints. On Linux their ticks are nanoseconds. */
static bool find_counters(void)
{
    find_heap_counters();
    counters.begun = perf_counter_long("sun.rt.safepoints");
    counters.sync = perf_counter_long("sun.rt.safepointSyncTime");
    counters.held = perf_counter_long("sun.rt.safepointTime");
    counters.application = perf_counter_long("sun.rt.applicationTime");
    return counters.begun && counters.sync && counters.held && counters.application;
}

static struct safepoint_ledger ledger;
static _Atomic bool is_running;

static struct safepoint_totals read_totals(void)
{
    if (!ledger.has_totals)
        return (struct safepoint_totals){0};
    return (struct safepoint_totals){*counters.begun, *counters.sync, *counters.held,
                                     *counters.application};
}

/* The callbacks. They run on the JVM's own thread while the world is stopped, so they never wait.
 */

/* The callbacks fill the entry at `written`, and the window thread reads up to it. */
static struct safepoint_reading queue[QUEUE_SIZE];
static _Atomic size_t queue_written;
static _Atomic size_t queue_read;

static struct {
    struct safepoint_reading *reading; /* NULL unless a collection has started and has an entry. */
    int64_t collections_before;
    int64_t operations_from;
} callbacks;

static void on_collection_start(void)
{
    /* A collection that finds no room still shows in the totals, as a safepoint like any other. */
    if (!is_running || queue_written - queue_read == QUEUE_SIZE)
        return;
    struct safepoint_reading *reading = callbacks.reading = &queue[queue_written % QUEUE_SIZE];
    reading->time_ns = jp_monotonic_nanos();
    reading->totals = read_totals();
    reading->is_in_collection = true;
    reading->operation_count =
        vm_operations_read(callbacks.operations_from, READING_OPERATIONS, reading->operations);
    if (reading->operation_count > 0)
        callbacks.operations_from = reading->operations[reading->operation_count - 1].start_ns;
    callbacks.collections_before = sum(counters.collections, GENERATIONS);
    cost_add_cpu(jp_monotonic_nanos() - reading->time_ns);
}

/* Some collectors have withdrawn the cause by now. A pause such as G1's remark never had one. */
static const char *cause_of_collection(void)
{
    if (!counters.cause || !counters.last_cause)
        return "";
    if (strcmp(counters.cause, "No GC") != 0)
        return counters.cause;
    const bool has_collected =
        sum(counters.collections, GENERATIONS) != callbacks.collections_before;
    return has_collected && strcmp(counters.last_cause, "No GC") != 0 ? counters.last_cause : "";
}

static void on_collection_finish(void)
{
    if (!callbacks.reading)
        return;
    const int64_t used = collections_heap_used();
    struct collection *collection = &callbacks.reading->collection;
    *collection = (struct collection){jp_monotonic_nanos(), used > 0 ? used : -1, ""};
    const char *cause = cause_of_collection();
    memcpy(collection->cause, cause, strnlen(cause, sizeof(collection->cause) - 1));
    callbacks.reading = NULL;
    queue_written++;
}

/* The window thread. */

static int64_t poll_period_ns = LONGEST_POLL_NS;
static int64_t last_poll_ns;
static int64_t search_due_ns; /* INT64_MAX once it is done. */

static struct pause longest[PAUSES_PER_WINDOW];
static size_t longest_count;
/* The pauses above the floor that have no record: as yet, or for good once their window has ended.
 */
static int64_t omitted_count;
static int64_t omitted_ns;

static void take_pause(const struct pause *pause)
{
    if (pause->duration_ns < FLOOR_NS)
        return;
    omitted_count++;
    omitted_ns += pause->duration_ns;
    pauses_keep_longest(pause, PAUSES_PER_WINDOW, &longest_count, longest);
    if (pause->leeway_ns <= pause->duration_ns)
        pause_history_add(pause);
}

/* False if a safepoint began or ended meanwhile. */
static bool read_between_safepoints(struct safepoint_reading *out)
{
    const struct safepoint_totals before = read_totals();
    if (memcmp(&before, &ledger.last.totals, sizeof(before)) != 0 || !ledger.has_totals) {
        samples_unlock(); /* So that a report gets the collections that led up to it. */
        jvm_await_end_of_pause();
        samples_lock();
    }
    const int64_t from_ns =
        ledger.last.is_in_collection ? ledger.earlier.start_ns : ledger.operations_from;
    out->time_ns = jp_monotonic_nanos();
    out->is_in_collection = false;
    out->operation_count = vm_operations_read(from_ns, READING_OPERATIONS, out->operations);
    out->totals = read_totals();
    return memcmp(&before, &out->totals, sizeof(before)) == 0;
}

static void take_collections(void)
{
    for (; queue_read != queue_written; queue_read++)
        safepoints_add(&ledger, &queue[queue_read % QUEUE_SIZE]);
}

/* The search takes some milliseconds, so it waits for `main` to start, or for a safepoint. */
static void find_operations(JNIEnv *jni)
{
    if (jp_monotonic_nanos() < search_due_ns &&
        (search_due_ns == INT64_MAX || read_totals().begun == ledger.last.totals.begun))
        return;
    search_due_ns = INT64_MAX;
    samples_unlock();
    const bool found = vm_operations_find(jni);
    samples_lock();
    if (!found)
        status_off("pauseCauses",
                   "this JVM's log of its operations cannot be read, so pauses other than "
                   "collections have no cause, and are listed only if they come one at a time");
}

/* A reading of this thread's counts only if no collection is waiting, which might be older. */
static void catch_up(JNIEnv *jni)
{
    if (!is_running)
        return;
    if (jni)
        find_operations(jni);
    for (int attempt = 0; jni && attempt < READING_ATTEMPTS; attempt++) {
        struct safepoint_reading reading;
        take_collections();
        if (read_between_safepoints(&reading) && queue_read == queue_written) {
            safepoints_add(&ledger, &reading);
            return;
        }
    }
    take_collections();
}

static int64_t poll(JNIEnv *jni)
{
    if (!is_running)
        return INT64_MAX;
    const int64_t begun = ledger.last.totals.begun;
    const int64_t found = omitted_count;
    const size_t read = queue_read;
    catch_up(jni);
    const int64_t collections = (int64_t)(queue_read - read);
    const int64_t safepoints =
        ledger.has_totals ? ledger.last.totals.begun - begun : omitted_count - found;

    const int64_t now = jp_monotonic_nanos();
    if (safepoints > collections || collections > QUEUE_SIZE / 8)
        poll_period_ns = JP_MAX(JP_MIN(poll_period_ns, now - last_poll_ns) / 4, SHORTEST_POLL_NS);
    else
        poll_period_ns = JP_MIN(poll_period_ns + (now - last_poll_ns) / 2, LONGEST_POLL_NS);
    last_poll_ns = now;
    return JP_MIN(now + poll_period_ns, search_due_ns);
}

static void load(const struct options *options)
{
    collections_load();
}

static void stop(JNIEnv *jni)
{
    catch_up(jni);
    is_running = false;
}

static void prepare(void)
{
    static struct collection_listener listener = {on_collection_start,
                                                  .finish = on_collection_finish};
    collections_listen(&listener);
    search_due_ns = jp_monotonic_nanos() + SEARCH_DELAY_NS;
    ledger.found = take_pause;
    ledger.has_totals = find_counters();
    ledger.held_includes_sync = jvm_version() < FIRST_JDK_TO_EXCLUDE_SYNC;
    cost_add_memory(sizeof(queue));
    if (!ledger.has_totals)
        status_off("pauseCounters",
                   "this JVM has no perf counters, as with -XX:-UsePerfData, so pauses lack their "
                   "time to safepoint, may lack the heap after, and may go unnoticed");
}

static void start(JNIEnv *jni, const struct options *options)
{
    if (!options->pauses)
        stop(jni);
    if (!options->pauses || is_running)
        return;
    if (!ledger.found)
        prepare();
    is_running = collections_follow();
    if (!is_running) {
        status_off("pauses", "this JVM does not report its garbage collections");
        return;
    }
    struct safepoint_reading reading;
    for (int attempt = 1; !read_between_safepoints(&reading) && attempt < READING_ATTEMPTS;)
        attempt++;
    safepoints_begin(&ledger, &reading);
}

static void set_known(json_t *record, const char *field, int64_t value)
{
    if (value >= 0)
        json_object_set_new(record, field, json_integer(value));
}

static void emit(const struct pause *pause, int64_t epoch_offset_ns, struct record_sink *sink)
{
    const int64_t start_ns = pause->start_ns + epoch_offset_ns;
    const int64_t end_ns = start_ns + pause->duration_ns + pause->leeway_ns;
    json_t *record = json_object();
    set_known(record, "startMillis", start_ns / JP_NANOS_PER_MILLI);
    set_known(record, "endMillis", end_ns / JP_NANOS_PER_MILLI);
    set_known(record, "durationNanos", pause->duration_ns);
    json_object_set_new(record, "cause", jp_json_cstring(pause->cause));
    set_known(record, "timeToSafepointNanos", JP_MIN(pause->to_safepoint_ns, pause->duration_ns));
    set_known(record, "heapAfterBytes", pause->heap_after_bytes);
    sink_emit(sink, "Pause", record);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    catch_up(jni);
    const int64_t epoch_offset_ns = jp_clock_nanos(CLOCK_REALTIME) - jp_monotonic_nanos();
    for (size_t i = 0; i < longest_count; i++) {
        emit(&longest[i], epoch_offset_ns, sink);
        omitted_count--;
        omitted_ns -= longest[i].duration_ns;
    }
    longest_count = 0;
}

static void set_total(json_t *status, const char *field, json_int_t count, json_int_t nanos)
{
    if (count > 0)
        json_object_set_new(status, field, json_pack("{sI sI}", "count", count, "nanos", nanos));
}

/* These are not in `dropped`, which would mark many a healthy JVM as having a problem. */
static void describe(json_t *status)
{
    int64_t waiting_ns = 0;
    for (size_t i = 0; i < longest_count; i++)
        waiting_ns += longest[i].duration_ns;
    set_total(status, "omittedPauses", omitted_count - (int64_t)longest_count,
              omitted_ns - waiting_ns);
    set_total(status, "unresolvedSafepoints", ledger.unresolved_count, ledger.unresolved_ns);
}

const struct profiler pauses_profiler = {
    .name = "pauses",
    .is_reentrant = true,
    .load = load,
    .start = start,
    .drain = drain,
    .poll = poll,
    .describe = describe,
    .stop = stop,
};
