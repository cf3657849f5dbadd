#include "runtime/drain.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "profilers/pressure/pressure.h"
#include "runtime/ending.h"
#include "runtime/outflow.h"
#include "runtime/schedule.h"
#include "sampling/requests.h"
#include "sampling/samples.h"
#include "settings/snapshot.h"
#include "support/cost.h"
#include "support/status.h"

#include <stdatomic.h>

enum {
    LOCAL_REFERENCES = 64
};

/* Held for no other call. */
static pthread_mutex_t schedule_lock = PTHREAD_MUTEX_INITIALIZER;
static struct schedule schedule;

static _Atomic bool stopped;
static _Atomic bool heap_is_full; /* Until a window has been cut for it. */

/*
 * The window thread may be stuck in any call into the JVM, or come back from it, while a report
 * drains. So the two share these under samples_lock(), which the first gives up for such calls.
 */
static const struct profiler *entered;
static struct window draining;
static const struct profiler *const *undrained; /* The first that has yet to drain that window. */

static struct instant now(void)
{
    return (struct instant){jp_epoch_millis(), jp_monotonic_nanos() / JP_NANOS_PER_MILLI};
}

void drain_open_first_window(void)
{
    schedule_init(&schedule, now());
}

int64_t drain_remaining_ms(void)
{
    pthread_mutex_lock(&schedule_lock);
    schedule.has_requests = requests_seen;
    schedule.longest_ms = pressure_window_ms();
    const int64_t remaining = schedule_remaining(&schedule, settings_current(), now());
    pthread_mutex_unlock(&schedule_lock);
    return remaining;
}

static struct schedule read_schedule(void)
{
    pthread_mutex_lock(&schedule_lock);
    const struct schedule copy = schedule;
    pthread_mutex_unlock(&schedule_lock);
    return copy;
}

/* Under samples_lock(), so that a report finds the window either open or in `draining`. */
static void cut_window(bool at_once)
{
    pthread_mutex_lock(&schedule_lock);
    draining = schedule_cut(&schedule, settings_current(), now(), at_once);
    pthread_mutex_unlock(&schedule_lock);
    draining.final = false;
    draining.heap_exhausted = atomic_exchange(&heap_is_full, false);
    if (draining.heap_exhausted)
        outflow_expect_culprit();
    undrained = profilers;
}

void drain_enter(const struct profiler *profiler)
{
    samples_lock();
    entered = profiler;
    if (profiler->enters_jvm)
        samples_unlock();
}

void drain_leave(const struct profiler *profiler)
{
    if (profiler->enters_jvm)
        samples_lock();
    entered = NULL;
    samples_unlock();
}

static bool push_frame(JNIEnv *jni)
{
    const bool pushed = (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK;
    jvm_clear_exception(jni);
    return pushed;
}

bool drain_enter_with_frame(JNIEnv *jni, const struct profiler *profiler)
{
    const bool pushed = push_frame(jni);
    drain_enter(profiler);
    return pushed;
}

void drain_leave_with_frame(JNIEnv *jni, const struct profiler *profiler, bool pushed)
{
    drain_leave(profiler);
    jvm_clear_exception(jni);
    if (pushed)
        (*jni)->PopLocalFrame(jni, NULL);
}

/* Takes over `exit`. */
static void send_status(const struct window *window, json_t *exit, bool is_brief)
{
    json_t *status =
        json_pack("{sI sI sb so*}", "startMillis", (json_int_t)window->start_ms, "endMillis",
                  (json_int_t)window->end_ms, "final", window->final, "exit", exit);
    if (status && !is_brief) {
        samples_lock();
        for (const struct profiler *const *next = profilers; *next; next++)
            if ((*next)->describe)
                (*next)->describe(status);
        samples_unlock();
    }
    status_describe(status);
    if (stopped)
        json_object_set_new(status, "stopped", json_true());
    const int64_t lead_ms = read_schedule().lead_ms;
    if (lead_ms > 0)
        json_object_set_new(status, "clockLeadMillis", json_integer(lead_ms));
    json_object_set_new(status, "agentCpuNanos", json_integer(cost_cpu()));
    json_object_set_new(status, "agentMemoryBytes", json_integer(cost_memory()));
    outflow_send_status(status);
}

void drain_status(bool is_brief)
{
    const int64_t start_ms = read_schedule().start_ms;
    send_status(&(struct window){.start_ms = start_ms, .end_ms = start_ms}, NULL, is_brief);
}

/* It has the most to name and the least time, so each profiler's records leave at once. */
static bool is_first_under_pressure(const struct window *window)
{
    const int64_t longest_ms = read_schedule().longest_ms;
    return longest_ms > 0 && window->end_ms - window->start_ms > 2 * longest_ms;
}

/* Leaves out those that a report has drained meanwhile. */
static void drain_profilers(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    for (const struct profiler *const *next = profilers; *next; next++) {
        if (!(*next)->drain)
            continue;
        const bool pushed = push_frame(jni);
        samples_lock();
        const bool is_due = undrained != NULL;
        undrained = is_due ? next + 1 : NULL;
        drain_enter(*next);
        samples_unlock();
        if (is_due)
            (*next)->drain(jni, window, sink);
        drain_leave_with_frame(jni, *next, pushed);
        if (is_first_under_pressure(window))
            outflow_flush();
    }
    samples_lock();
    undrained = NULL;
    samples_unlock();
}

/* The identity comes first, as it may wait for the JVM. */
static void begin_cut(JNIEnv *jni)
{
    identity_refresh(jni);
    samples_lock();
}

static struct window end_cut(void)
{
    const struct window window = draining;
    samples_unlock();
    return window;
}

static void ship_window(JNIEnv *jni, struct window window)
{
    drain_profilers(jni, &window, outflow_sink());
    send_status(&window, window.final && !stopped ? ending_describe(jni, true) : NULL, false);
}

void drain_window_if_due(JNIEnv *jni)
{
    if (drain_remaining_ms() > 0)
        return;
    begin_cut(jni);
    const bool is_still_due = drain_remaining_ms() == 0;
    if (is_still_due)
        cut_window(false);
    const struct window window = end_cut();
    if (is_still_due)
        ship_window(jni, window);
}

void drain_window_early(JNIEnv *jni)
{
    begin_cut(jni);
    cut_window(true);
    ship_window(jni, end_cut());
}

void drain_last_window(JNIEnv *jni)
{
    begin_cut(jni);
    cut_window(true);
    draining.final = true;
    ship_window(jni, end_cut());
}

static void discard(struct record_sink *sink, struct record record)
{
    json_decref(record.fields);
}

void drain_window_for_change(JNIEnv *jni, const struct options *next)
{
    const int64_t method_window_ns = settings_current()->method_window_ns;
    begin_cut(jni);
    cut_window(true);
    draining.ends_method_window =
        stopped || next->method_window_ns != method_window_ns ||
        draining.end_ms >= draining.method_window_start_ms + method_window_ns / JP_NANOS_PER_MILLI;
    const struct window window = end_cut();
    /* Waits and calls that ran on into a stop belong to no window. */
    if (stopped)
        drain_profilers(jni, &window, &(struct record_sink){discard});
    else
        ship_window(jni, window);
}

void drain_set_stopped(bool is_stopped)
{
    stopped = is_stopped;
}

bool drain_is_stopped(void)
{
    return stopped;
}

void drain_note_full_heap(void)
{
    heap_is_full = true;
}

bool drain_owes_full_heap(void)
{
    return heap_is_full;
}

/* Each profiler's records leave at once, as the time may run out at any of them. */
static void drain_rest_without_jvm(enum window_report report)
{
    draining.report = report;
    for (; undrained && *undrained; undrained++) {
        const struct profiler *profiler = *undrained;
        if (profiler->drain && (profiler != entered || profiler->is_reentrant))
            profiler->drain(NULL, &draining, outflow_sink());
        outflow_flush();
    }
    undrained = NULL;
}

void drain_window_for_report(bool is_last, enum window_report report)
{
    /* The samples of a window that is half drained keep their own dates. */
    drain_rest_without_jvm(report);
    cut_window(true);
    draining.final = is_last;
    drain_rest_without_jvm(report);
    draining.final = false;
    send_status(&draining, NULL, false);
}
