/*
 * Times the methods that `methods=` names: MethodLatency and MethodDuration records. Counts the
 * values that `arguments=` names: MethodArgument records.
 */
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/methods/arguments.h"
#include "profilers/methods/engine.h"
#include "profilers/methods/probe_classes.h"
#include "profilers/methods/selection.h"
#include "sampling/profiler.h"
#include "settings/snapshot.h"
#include "support/cost.h"
#include "support/status.h"

static const struct engine *chosen = &probes_engine;
static const struct engine *running;

/* Without patterns no engine is touched, so the JVM runs as if this profiler did not exist. */
static bool acquire_engine(const struct options *options)
{
    chosen = options->method_engine == METHOD_ENGINE_EVENTS ? &events_engine : &probes_engine;
    if (options->arguments.count && !options->methods.count)
        chosen = &probes_engine;
    if (!options->methods.count && !options->arguments.count)
        return false;
    if (chosen == &events_engine)
        probes_engine.acquire(); /* For arguments and suspend functions. */
    if (chosen->acquire())
        return true;
    if (chosen == &events_engine) {
        status_warn("method_engine=events works only if chosen when the JVM starts; using probes");
        chosen = &probes_engine;
        if (chosen->acquire())
            return true;
    }
    status_off("methods", "this JVM cannot retransform classes");
    return false;
}

static void load(const struct options *options)
{
    acquire_engine(options);
}

static bool reserve_memory(const struct options *options)
{
    static bool reserved;
    const int64_t share = memory_share(options->memory_bytes, MEMORY_METHODS);
    const int64_t cell_bytes = tally_cell_bytes(options->memory_bytes);
    if (!reserved && tally_init(cell_bytes) == 0) {
        selection_init(share - cell_bytes);
        reserved = true;
    }
    static bool reserved_for_arguments;
    if (reserved && options->arguments.count && !reserved_for_arguments) {
        argument_counts_init(selection_cede(share / 6));
        reserved_for_arguments = true;
    }
    if (!reserved)
        status_off("methods", "memory ran out");
    return reserved;
}

static bool define_classes(JNIEnv *jni)
{
    const bool defined = suspend_class_define(jni);
    if (!defined)
        status_off("methods",
                   "the JVM refused a probe class; another copy of the agent may have defined it");
    return defined;
}

static void restore(JNIEnv *jni)
{
    if (running)
        running->apply(jni, false);
    running = NULL;
    suspend_class_forget_calls(jni);
}

static void start(JNIEnv *jni, const struct options *options)
{
    status_on("methods");
    status_on("arguments");
    const bool usable = acquire_engine(options) && reserve_memory(options) && define_classes(jni);
    const struct engine *engine = chosen;
    bool changed = selection_set_patterns(&options->methods);
    changed |= argument_patterns_set(&options->arguments);
    if (!usable || running != engine)
        restore(jni);
    if (!usable || (running == chosen && !changed))
        return;
    const char *failure = engine->apply(jni, true);
    if (failure)
        status_off("methods", "%s", failure);
    else
        running = engine;
}

static json_t *method_record(const struct method_family *family, int64_t start_ms, int64_t end_ms,
                             json_t *fields)
{
    json_t *record = json_pack("{so so sI sI}", "className", jp_json_cstring(family->class_name),
                               "methodName", jp_json_cstring(family->name), "startMillis",
                               (json_int_t)start_ms, "endMillis", (json_int_t)end_ms);
    if (json_object_update_new(record, fields) == 0)
        return record;
    json_decref(record);
    return NULL;
}

static void emit_latency(const struct timed_method *method, const struct tally *tally,
                         const struct window *window, struct record_sink *sink)
{
    json_t *fields = json_pack("{so}", "descriptor", jp_json_cstring(method->descriptor));
    tally_emit(tally, "MethodLatency",
               method_record(method->family, window->start_ms, window->end_ms, fields), sink);
}

static void emit_metric(const struct method_family *family, const char *type, const char *name,
                        double value, const struct window *window, struct record_sink *sink)
{
    /*
     * A late drain ends past the boundary at which the next method window starts. One at SIGTERM or
     * at a change of settings has reached no boundary.
     */
    const int64_t method_window_ms = settings_current()->method_window_ns / JP_NANOS_PER_MILLI;
    const int64_t boundary = window->end_ms - window->end_ms % method_window_ms;
    const bool is_whole = !window->final && boundary > window->method_window_start_ms;
    const int64_t end_ms = is_whole ? boundary : window->end_ms;
    json_t *fields =
        json_pack("{so sf}", "metricName", jp_json_cstring(name), "metricValue", value);
    sink_emit(sink, type, method_record(family, window->method_window_start_ms, end_ms, fields));
}

struct destination {
    const struct window *window;
    struct record_sink *sink;
};

static void emit_argument(void *context, const struct argument *argument, const char *name,
                          int64_t calls)
{
    const struct destination *to = context;
    const struct method_family family = {.class_name = argument->class_name,
                                         .name = argument->method_name};
    emit_metric(&family, "MethodArgument", name, (double)calls, to->window, to->sink);
}

static void emit_durations(const struct method_family *family, const struct window *window,
                           struct record_sink *sink)
{
    const struct {
        const char *name;
        double value;
    } metrics[] = {
        {"duration.count", (double)family->window.count},
        {"duration.sum", (double)family->window.sum_ns / JP_NANOS_PER_MILLI},
        {"duration.min", (double)family->window.min_ns / JP_NANOS_PER_MILLI},
        {"duration.max", (double)family->window.max_ns / JP_NANOS_PER_MILLI},
    };
    for (size_t i = 0; i < JP_COUNT(metrics); i++)
        emit_metric(family, "MethodDuration", metrics[i].name, metrics[i].value, window, sink);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    const uint32_t count = selection_count();
    const int64_t deadline = jp_monotonic_nanos() + TALLY_WRITER_TIMEOUT_NS;
    for (uint32_t id = 0; id < count; id++) {
        const struct timed_method *method = selection_method(id);
        struct tally tally = tally_take(id, deadline, window->final);
        if (tally.durations.count)
            emit_latency(method, &tally, window, sink);
        durations_merge(&method->family->window, &tally.durations);
        jp_histogram_free(&tally.histogram);
    }
    for (uint32_t id = 0; window->ends_method_window && id < count; id++) {
        struct method_family *family = selection_method(id)->family;
        if (family->window.count)
            emit_durations(family, window, sink);
        family->window = (struct durations){0};
    }
    if (window->ends_method_window)
        argument_counts_take(emit_argument, &(struct destination){window, sink});
    selection_warn_unmatched(window->final);
    argument_patterns_warn_unmatched(window->final);
}

static void describe(json_t *status)
{
    json_object_set_new(status, "methodEngine", json_string(chosen->name));
    json_t *patterns = selection_describe();
    argument_patterns_describe(patterns);
    json_object_set_new(status, "patterns", patterns);
    json_object_set_new(status, "untimed", selection_describe_refusals());
}

/* It has no stop(): taking probes out would pause a JVM that is about to exit. */
const struct profiler methods_profiler = {.name = "methods",
                                          .load = load,
                                          .start = start,
                                          .drain = drain,
                                          .describe = describe,
                                          .restore = restore};
