#include "runtime/windows.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/thread_renames.h"
#include "runtime/schedule.h"
#include "ship/shipper.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/thread_limit.h"
#include "support/wait.h"

#include <stdatomic.h>
#include <string.h>

#define THREAD_NAME "jvmpulse-window"
#define FOR_EACH_PROFILER(name) \
    for (const struct profiler *const *next = profilers, *(name); ((name) = *next); next++)

enum {
    LOCAL_REFERENCES = 64,
    TICK_MS = 1000,
    FEWEST_THREADS = 2, /* This one, and one that sends. */
};

/* The window thread's own, once `phase` has left PHASE_STARTING. */
static const struct options *settings;
static struct schedule schedule;
static bool stopped;
static int64_t next_tick;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static enum phase {
    PHASE_IDLE,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_EXITING,
    PHASE_DONE
} phase;

struct change {
    const struct options *options;
    bool only_report;
    struct jp_buffer *messages;
    bool done;
};
/* Also under the lock. */
static struct change *pending;
static bool announced;
static _Atomic bool hurried;

static void enter_phase(enum phase next)
{
    pthread_mutex_lock(&lock);
    phase = next;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* Returns false if the phase is still `current` at the deadline. */
static bool await_end_of(enum phase current, int64_t deadline)
{
    pthread_mutex_lock(&lock);
    while (phase == current && wait_until(&changed, &lock, deadline))
        continue;
    const bool ended = phase != current;
    pthread_mutex_unlock(&lock);
    return ended;
}

/* Waits until the time is up, a change is asked for or the JVM exits; false for the last. */
static bool await_work(int64_t deadline, struct change **change)
{
    pthread_mutex_lock(&lock);
    while (phase == PHASE_RUNNING && !pending && !hurried && wait_until(&changed, &lock, deadline))
        continue;
    const bool running = phase == PHASE_RUNNING;
    *change = pending;
    pthread_mutex_unlock(&lock);
    return running;
}

static int64_t deadline_in(int64_t millis)
{
    return jp_monotonic_nanos() + millis * JP_NANOS_PER_MILLI;
}

static struct instant now(void)
{
    return (struct instant){jp_epoch_millis(), jp_monotonic_nanos() / JP_NANOS_PER_MILLI};
}

/* A profiler's references and exceptions end with the call into it. */
static bool enter_frame(JNIEnv *jni)
{
    const bool pushed = (*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK;
    jvm_clear_exception(jni);
    return pushed;
}

static void leave_frame(JNIEnv *jni, bool pushed)
{
    jvm_clear_exception(jni);
    if (pushed)
        (*jni)->PopLocalFrame(jni, NULL);
}

static void apply_settings(JNIEnv *jni, const struct options *options)
{
    settings = options;
    schedule_configure(&schedule, options);
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        if (profiler->start)
            profiler->start(jni, options);
        leave_frame(jni, pushed);
    }
}

static void announce(JNIEnv *jni)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        if (profiler->announce)
            profiler->announce(jni, shipper_sink());
        leave_frame(jni, pushed);
    }
    shipper_flush();
    pthread_mutex_lock(&lock);
    announced = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void stop_profilers(JNIEnv *jni, bool jvm_goes_on)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        if (profiler->stop)
            profiler->stop(jni);
        if (profiler->restore && jvm_goes_on)
            profiler->restore(jni);
        leave_frame(jni, pushed);
    }
}

static json_t *describe_agent(const struct window *window)
{
    json_t *status = json_pack("{sI sI sb sI}", "startMillis", (json_int_t)window->start_ms,
                               "endMillis", (json_int_t)window->end_ms, "final", window->final,
                               "intervalMillis", (json_int_t)schedule.interval_ms);
    if (!status)
        return NULL;
    FOR_EACH_PROFILER (profiler)
        if (profiler->describe)
            profiler->describe(status);
    status_describe(status);
    if (stopped)
        json_object_set_new(status, "stopped", json_true());
    if (schedule.lead_ms > 0)
        json_object_set_new(status, "clockLeadMillis", json_integer(schedule.lead_ms));
    json_object_set_new(status, "agentCpuNanos", json_integer(cost_cpu()));
    json_object_set_new(status, "agentMemoryBytes", json_integer(cost_memory()));
    json_object_set_new(status, "settings", options_describe(settings));
    return status;
}

static void drain_profilers(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        if (profiler->drain)
            profiler->drain(jni, window, sink);
        leave_frame(jni, pushed);
    }
}

static void ship_window(JNIEnv *jni, struct window window)
{
    struct record_sink *sink = shipper_sink();
    identity_refresh(jni);
    drain_profilers(jni, &window, sink);
    sink->emit(sink, "AgentStatus", describe_agent(&window));
    shipper_flush();
}

static void stop_profiling(JNIEnv *jni, bool jvm_goes_on)
{
    if (stopped)
        return;
    stopped = jvm_goes_on;
    stop_profilers(jni, jvm_goes_on);
    ship_window(jni, schedule_cut(&schedule, now(), true));
}

/* The method window goes on, unless it is due or its length changes. */
static struct window cut_short(const struct options *next)
{
    struct window window = schedule_cut(&schedule, now(), true);
    window.final = false;
    window.ends_method_window =
        stopped || next->method_window_ns != settings->method_window_ns ||
        window.end_ms >= window.method_window_start_ms + schedule.method_window_ms;
    return window;
}

static void ship_early(JNIEnv *jni)
{
    struct window window = schedule_cut(&schedule, now(), true);
    window.final = false;
    ship_window(jni, window);
}

static void discard(struct record_sink *sink, const char *type, json_t *fields)
{
    json_decref(fields);
}

static void switch_settings(JNIEnv *jni, const struct options *next)
{
    const struct window window = cut_short(next);
    /* Waits and calls that ran on into a stop belong to no window. */
    if (stopped)
        drain_profilers(jni, &window, &(struct record_sink){discard});
    else
        ship_window(jni, window);
    stopped = false;
    identity_init(next->service);
    shipper_configure(next);
    apply_settings(jni, next);
    announce(jni);
}

static void ship_status(void)
{
    const struct window instant = {.start_ms = schedule.start_ms, .end_ms = schedule.start_ms};
    struct record_sink *sink = shipper_sink();
    sink->emit(sink, "AgentStatus", describe_agent(&instant));
    shipper_flush();
}

static void carry_out(JNIEnv *jni, struct change *change)
{
    status_relay(change->messages);
    if (change->only_report)
        ship_status();
    else if (change->options)
        switch_settings(jni, change->options);
    else
        stop_profiling(jni, true);
    status_relay(NULL);

    pthread_mutex_lock(&lock);
    change->done = true;
    pending = NULL;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

/* Attaching needs room on the Java heap, so it is tried until it works or the JVM exits. */
static JNIEnv *attach(void)
{
    do {
        JNIEnv *jni = jvm_join(THREAD_NAME);
        if (jni)
            return jni;
        status_warn("the JVM refuses the agent's thread; no records leave until it accepts it");
    } while (!await_end_of(PHASE_RUNNING, deadline_in(1000)));
    return NULL;
}

/* What the JVM does not announce. Each function returns the milliseconds until its next call. */
static int64_t poll_jvm(JNIEnv *jni)
{
    static struct {
        int64_t (*poll)(JNIEnv *jni);
        int64_t due;
    } polls[] = {{.poll = identity_refresh}, {.poll = thread_renames_poll}};
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < JP_COUNT(polls); i++) {
        if (jp_monotonic_nanos() >= polls[i].due) {
            const int64_t millis = polls[i].poll(jni);
            polls[i].due = deadline_in(JP_MIN(millis, TICK_MS));
        }
        earliest = JP_MIN(earliest, polls[i].due);
    }
    return earliest;
}

static int64_t next_deadline(JNIEnv *jni)
{
    const int64_t next_poll = poll_jvm(jni);
    const int64_t window_end = deadline_in(schedule_remaining(&schedule, now()));
    const int64_t deadline = JP_MIN(next_poll, window_end);
    return JP_MIN(deadline, next_tick);
}

static void tick(void)
{
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler)
        if (profiler->tick)
            profiler->tick();
}

static void run(void *unused)
{
    await_end_of(PHASE_STARTING, INT64_MAX);
    JNIEnv *jni = attach();
    if (!jni) {
        enter_phase(PHASE_DONE);
        return;
    }

    identity_refresh(jni);
    announce(jni);
    struct change *change;
    while (await_work(stopped ? INT64_MAX : next_deadline(jni), &change)) {
        if (!stopped && schedule_remaining(&schedule, now()) == 0)
            ship_window(jni, schedule_cut(&schedule, now(), false));
        if (atomic_exchange(&hurried, false) && !stopped)
            ship_early(jni);
        if (!stopped && jp_monotonic_nanos() >= next_tick)
            tick();
        if (change)
            carry_out(jni, change);
    }
    stop_profiling(jni, false);
    enter_phase(PHASE_DONE);
    (*jvm_vm())->DetachCurrentThread(jvm_vm());
}

bool windows_start(JNIEnv *jni, const struct options *options)
{
    if (thread_limit_room() < FEWEST_THREADS) {
        log_line("the process is too near its limit on threads (ulimit -u, or pids.max); the "
                 "program runs without profiling");
        return false;
    }
    wait_init(&changed);
    if (!shipper_configure(options))
        return false;

    /* The thread comes first: nothing should be sampled that nobody will drain. */
    enter_phase(PHASE_STARTING);
    pthread_t thread;
    const int error = cost_start_thread(THREAD_NAME, run, NULL, &thread);
    if (error) {
        log_line("cannot start a thread (%s); the program runs without profiling",
                 strerror(-error));
        enter_phase(PHASE_IDLE);
        return false;
    }
    pthread_detach(thread);
    jvm_prepare_joining(jni);
    schedule_init(&schedule, now());
    apply_settings(jni, options);
    enter_phase(PHASE_RUNNING);
    return true;
}

static bool request(struct change change)
{
    change.messages = status_relay(NULL);
    pthread_mutex_lock(&lock);
    if (phase == PHASE_RUNNING) {
        pending = &change;
        pthread_cond_broadcast(&changed);
        while (!change.done && phase != PHASE_DONE)
            pthread_cond_wait(&changed, &lock);
        pending = NULL;
    }
    pthread_mutex_unlock(&lock);
    status_relay(change.messages);
    return change.done;
}

bool windows_change(const struct options *options)
{
    return request((struct change){.options = options});
}

void windows_report(void)
{
    request((struct change){.only_report = true});
}

void windows_await_delivery(int64_t timeout_ns)
{
    const int64_t deadline = jp_monotonic_nanos() + timeout_ns;
    pthread_mutex_lock(&lock);
    while (!announced && wait_until(&changed, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
    shipper_await_delivery(deadline);
}

void windows_hurry(void)
{
    pthread_mutex_lock(&lock);
    if (phase == PHASE_RUNNING) {
        hurried = true;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
}

void windows_finish(int64_t timeout_ns)
{
    const int64_t deadline = jp_monotonic_nanos() + timeout_ns;
    pthread_mutex_lock(&lock);
    const bool running = phase == PHASE_RUNNING;
    pthread_mutex_unlock(&lock);
    if (!running)
        return;

    enter_phase(PHASE_EXITING);
    if (!await_end_of(PHASE_EXITING, deadline) && timeout_ns > 0)
        log_line("exiting without the last window, which was not ready within flush_timeout");
    shipper_finish(deadline);
}
