#include "profilers/calls/slow_calls.h"

#include "calls/slow_list.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/text.h"
#include "profilers/calls/matching.h"
#include "profilers/calls/spans.h"
#include "profilers/methods/selection.h"
#include "profilers/pauses/history.h"
#include "sampling/profiler.h"

#include <inttypes.h>

#define PAUSES_PER_CALL 5

static struct slow_list list;
static struct jp_block samples;

void slow_calls_take(void)
{
    slow_list_take(&list);
}

void slow_calls_ask_for_samples(void)
{
    if (list.count == 0)
        return;
    for (size_t i = 0; i < list.count; i++)
        spans_mark_slow(&list.calls[i].call, (int32_t)i);
    jp_block_init(&samples, &jp_kinds[JP_KIND_WALL]);
    matching_collect_slow(&samples);
}

static json_t *describe_method(const struct ended_call *call)
{
    const struct method_family *method = selection_method(call->method)->family;
    JP_AUTO_BUFFER struct jp_buffer name = {0};
    jp_buffer_printf(&name, "%s.%s", method->class_name, method->name);
    return name.failed ? NULL : jp_json_cstring(name.data);
}

/* `epoch_ns` is what to add to a monotonic time. */
static json_int_t epoch_millis(int64_t monotonic_ns, int64_t epoch_ns)
{
    return (monotonic_ns + epoch_ns) / JP_NANOS_PER_MILLI;
}

/* NULL if there are none. */
static json_t *describe_pauses(const struct ended_call *call, int64_t epoch_ns)
{
    struct pause pauses[PAUSES_PER_CALL];
    const size_t count = pauses_overlapping(call->start_ns, call->end_ns, PAUSES_PER_CALL, pauses);
    json_t *all = count > 0 ? json_array() : NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append_new(all, json_pack("{sI sI so}", "startMillis",
                                             epoch_millis(pauses[i].start_ns, epoch_ns),
                                             "durationNanos", (json_int_t)pauses[i].duration_ns,
                                             "cause", jp_json_cstring(pauses[i].cause)));
    return all;
}

static json_t *describe(const struct slow_call *slow, int64_t epoch_ns)
{
    const struct ended_call *call = &slow->call;
    const struct trace_id *trace = &slow->trace;
    const char *endpoint = endpoint_name(call->endpoint);
    json_t *trace_id = trace->high || trace->low
                           ? json_sprintf("%016" PRIx64 "%016" PRIx64, trace->high, trace->low)
                           : NULL;
    return json_pack("{sI sI so* so* so so* so* so*}", "startMillis",
                     epoch_millis(call->start_ns, epoch_ns), "durationNanos",
                     (json_int_t)(call->end_ns - call->start_ns), "endpoint",
                     endpoint ? jp_json_cstring(endpoint) : NULL, "call",
                     call->request ? NULL : describe_method(call), "thread",
                     jp_json_cstring(slow->thread), "traceId", trace_id, "thrown",
                     call->thrown ? json_true() : NULL, "pauses", describe_pauses(call, epoch_ns));
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    if (window->final)
        matching_limit(0);
    if (list.count == 0)
        return;
    matching_collect_slow(NULL);
    samples.start_millis = window->start_ms;
    samples.end_millis = window->end_ms;
    samples.period = samples_period(JP_KIND_WALL);

    const int64_t epoch_ns = jp_clock_nanos(CLOCK_REALTIME) - jp_monotonic_nanos();
    json_t *calls = json_array();
    bool failed = jp_block_failed(&samples);
    for (size_t i = 0; i < list.count; i++)
        failed |= json_array_append_new(calls, describe(&list.calls[i], epoch_ns)) != 0;
    json_auto_t *fields =
        json_pack("{so so*}", "calls", calls, "longestOmittedNanos",
                  list.longest_omitted_ns ? json_integer(list.longest_omitted_ns) : NULL);
    sink->emit(sink, (struct record){"SlowCalls", failed ? NULL : json_incref(fields), &samples,
                                     .only_as_json = true});
    jp_block_free(&samples);
}

const struct profiler slow_calls_profiler = {.name = "slow_calls", .drain = drain};
