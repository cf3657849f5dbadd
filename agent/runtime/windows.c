#include "runtime/windows.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "profilers/out_of_memory.h"
#include "profilers/pressure/pressure.h"
#include "profilers/profiler.h"
#include "runtime/ending.h"
#include "runtime/schedule.h"
#include "sampling/requests.h"
#include "sampling/samples.h"
#include "settings/snapshot.h"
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

/*
 * The phases follow each other in this order, except that a failed start returns to the first.
 * While starting, the thread exists but waits, and its creator starts the profilers. Exit asks for
 * the fourth phase and waits for the last, which the window thread enters after its last window.
 */
enum phase {
    PHASE_IDLE,
    PHASE_STARTING,
    PHASE_RUNNING,
    PHASE_EXITING,
    PHASE_DONE
};

/* Work for the window thread. It lies on the stack of the config lock's holder, who waits for it.
 */
struct request {
    enum {
        REQUEST_CHANGE,
        REQUEST_STOP,
        REQUEST_STATUS
    } type;
    const struct options *next; /* For a change. */
    struct jp_buffer *messages;
    bool done;
};

/* The lock guards these. It is never held during a call into a profiler or the shipper. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static enum phase phase;
static struct request *pending;
static bool announced;
static _Atomic bool should_end_early;
static struct schedule schedule;

/* The window thread's own, once `phase` has left PHASE_STARTING. */
static int64_t next_tick;
/* It changes only during a request, so the holder of the config lock may rely on it too. */
static _Atomic bool stopped;

/*
 * A report drains on another thread, while this one may be stuck in any call into the JVM, or come
 * back from it. So the two share these under samples_lock(), which this one gives up for such
 * calls.
 */
static const struct profiler *entered;
static struct window draining;
static const struct profiler *const *undrained; /* The first that has yet to drain that window. */

/* For the shipper, and for publishing the settings that it reads. Taken after samples_lock(). */
static pthread_mutex_t ship_lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_sent_last_report;
static _Atomic bool heap_is_full; /* Until a window has been cut for it. */
static _Atomic bool awaits_culprit;
static _Atomic int64_t live_withheld_until;

static void enter_phase(enum phase next)
{
    pthread_mutex_lock(&lock);
    phase = next;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    bell_ring(&poll_bell);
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

/* Waits until the time is up, a request comes or the JVM exits; false for the last. */
static bool await_work(int64_t deadline, struct request **request)
{
    bell_await(&poll_bell, deadline);
    pthread_mutex_lock(&lock);
    const bool running = phase == PHASE_RUNNING;
    *request = pending;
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

static int64_t window_remaining_ms(void)
{
    pthread_mutex_lock(&lock);
    schedule.has_requests = requests_seen;
    schedule.longest_ms = pressure_window_ms();
    const int64_t remaining = schedule_remaining(&schedule, settings_current(), now());
    pthread_mutex_unlock(&lock);
    return remaining;
}

static struct window cut_window(bool final)
{
    pthread_mutex_lock(&lock);
    struct window window = schedule_cut(&schedule, settings_current(), now(), final);
    pthread_mutex_unlock(&lock);
    window.heap_exhausted = atomic_exchange(&heap_is_full, false);
    if (window.heap_exhausted && jp_monotonic_nanos() >= live_withheld_until)
        awaits_culprit = true;
    return window;
}

static struct schedule read_schedule(void)
{
    pthread_mutex_lock(&lock);
    const struct schedule copy = schedule;
    pthread_mutex_unlock(&lock);
    return copy;
}

/*
 * Queries take a process's latest `live`. Once a full heap has thrown its error, the culprit's
 * objects are soon gone, so a process that dies of it sends none after the one that has them.
 */
static bool is_withheld(const struct record *record)
{
    if (!record->block || strcmp(record->block->kind.name, jp_kinds[JP_KIND_LIVE].name) != 0)
        return false;
    const int64_t now_ns = jp_monotonic_nanos();
    if (!atomic_exchange(&awaits_culprit, false))
        return live_withheld_until && (now_ns < live_withheld_until || ending_follows_error());
    live_withheld_until = now_ns + OUT_OF_MEMORY_REACH_NS;
    return false;
}

/* Under the shipper's lock. */
static void pass_on(struct record record)
{
    if (has_sent_last_report || is_withheld(&record))
        json_decref(record.fields);
    else
        shipper_sink()->emit(shipper_sink(), record);
}

static void emit(struct record_sink *sink, struct record record)
{
    pthread_mutex_lock(&ship_lock);
    pass_on(record);
    pthread_mutex_unlock(&ship_lock);
}

static struct record_sink shipping = {emit};

static void flush(void)
{
    pthread_mutex_lock(&ship_lock);
    shipper_flush();
    pthread_mutex_unlock(&ship_lock);
}

static void enter_profiler(const struct profiler *profiler)
{
    samples_lock();
    entered = profiler;
    if (profiler->enters_jvm)
        samples_unlock();
}

static void leave_profiler(const struct profiler *profiler)
{
    if (profiler->enters_jvm)
        samples_lock();
    entered = NULL;
    samples_unlock();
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

static void start_profilers(JNIEnv *jni)
{
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        enter_profiler(profiler);
        if (profiler->start)
            profiler->start(jni, settings_current());
        leave_profiler(profiler);
        leave_frame(jni, pushed);
    }
}

static void announce(JNIEnv *jni)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        enter_profiler(profiler);
        if (profiler->announce)
            profiler->announce(jni, &shipping);
        leave_profiler(profiler);
        leave_frame(jni, pushed);
    }
    flush();
    pthread_mutex_lock(&lock);
    announced = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void stop_profilers(JNIEnv *jni, bool jvm_goes_on)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = enter_frame(jni);
        enter_profiler(profiler);
        if (profiler->stop)
            profiler->stop(jni);
        if (profiler->restore && jvm_goes_on)
            profiler->restore(jni);
        leave_profiler(profiler);
        leave_frame(jni, pushed);
    }
}

/* Takes over `exit`. A brief status asks no profiler, and needs no lock but the shipper's. */
static void ship_status(const struct window *window, json_t *exit, bool is_brief)
{
    json_t *status =
        json_pack("{sI sI sb so*}", "startMillis", (json_int_t)window->start_ms, "endMillis",
                  (json_int_t)window->end_ms, "final", window->final, "exit", exit);
    if (status && !is_brief) {
        samples_lock();
        FOR_EACH_PROFILER (profiler)
            if (profiler->describe)
                profiler->describe(status);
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

    pthread_mutex_lock(&ship_lock);
    const struct options *settings = settings_current();
    json_object_set_new(status, "intervalMillis",
                        json_integer(settings->interval_ns / JP_NANOS_PER_MILLI));
    json_object_set_new(status, "settings", options_describe(settings));
    /* A report may have come since the caller asked, and no later status may withdraw it. */
    if (!window->final && !stopped && !json_object_get(status, "exit"))
        json_object_set_new(status, "exit", ending_describe(NULL, false));
    pass_on((struct record){.type = "AgentStatus", .fields = status});
    shipper_flush();
    pthread_mutex_unlock(&ship_lock);
}

static void ship_status_of_instant(bool is_brief)
{
    const int64_t start_ms = read_schedule().start_ms;
    ship_status(&(struct window){.start_ms = start_ms, .end_ms = start_ms}, NULL, is_brief);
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
    samples_lock();
    draining = *window;
    undrained = profilers;
    samples_unlock();
    FOR_EACH_PROFILER (profiler) {
        if (!profiler->drain)
            continue;
        const bool pushed = enter_frame(jni);
        samples_lock();
        const bool is_due = undrained != NULL;
        undrained = is_due ? next + 1 : NULL;
        entered = profiler;
        if (profiler->enters_jvm)
            samples_unlock();
        if (is_due)
            profiler->drain(jni, window, sink);
        leave_profiler(profiler);
        leave_frame(jni, pushed);
        if (is_first_under_pressure(window))
            flush();
    }
    samples_lock();
    undrained = NULL;
    samples_unlock();
}

static void ship_window(JNIEnv *jni, struct window window)
{
    identity_refresh(jni);
    drain_profilers(jni, &window, &shipping);
    ship_status(&window, window.final && !stopped ? ending_describe(jni, true) : NULL, false);
}

static void stop_profiling(JNIEnv *jni, bool jvm_goes_on)
{
    if (stopped)
        return;
    if (jvm_goes_on)
        stopped = true;
    stop_profilers(jni, jvm_goes_on);
    ship_window(jni, cut_window(true));
}

/* Ends the open window for a change. The method window goes on, unless it is due or its length
 * changes. */
static struct window cut_for_change(const struct options *next)
{
    const int64_t method_window_ns = settings_current()->method_window_ns;
    struct window window = cut_window(true);
    window.final = false;
    window.ends_method_window =
        stopped || next->method_window_ns != method_window_ns ||
        window.end_ms >= window.method_window_start_ms + method_window_ns / JP_NANOS_PER_MILLI;
    return window;
}

static void ship_early(JNIEnv *jni)
{
    struct window window = cut_window(true);
    window.final = false;
    ship_window(jni, window);
}

static void discard(struct record_sink *sink, struct record record)
{
    json_decref(record.fields);
}

static void switch_settings(JNIEnv *jni, const struct options *next)
{
    const struct window window = cut_for_change(next);
    /* Waits and calls that ran on into a stop belong to no window. */
    if (stopped)
        drain_profilers(jni, &window, &(struct record_sink){discard});
    else
        ship_window(jni, window);
    stopped = false;
    identity_init(next->service);
    pthread_mutex_lock(&ship_lock);
    shipper_configure(next);
    settings_publish(next);
    pthread_mutex_unlock(&ship_lock);
    start_profilers(jni);
    announce(jni);
}

static void dispatch(JNIEnv *jni, struct request *request)
{
    status_relay(request->messages);
    samples_lock();
    switch (request->type) {
    case REQUEST_CHANGE:
        switch_settings(jni, request->next);
        break;
    case REQUEST_STOP:
        stop_profiling(jni, true);
        break;
    case REQUEST_STATUS:
        ship_status_of_instant(false);
        break;
    }
    samples_unlock();
    status_relay(NULL);

    pthread_mutex_lock(&lock);
    request->done = true;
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

/*
 * Looks for changes that no JVM event announces, and returns when to look again. Each function
 * returns the milliseconds until its next call.
 */
static int64_t poll_jvm(JNIEnv *jni)
{
    static struct {
        int64_t (*poll)(JNIEnv *jni);
        int64_t due;
    } polls[] = {{.poll = identity_refresh}, {.poll = threads_poll_renames}, {.poll = ending_poll}};
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < JP_COUNT(polls); i++) {
        if (jp_monotonic_nanos() >= polls[i].due) {
            const int64_t millis = polls[i].poll(jni);
            polls[i].due = deadline_in(JP_MIN(millis, TICK_MS));
        }
        earliest = JP_MIN(earliest, polls[i].due);
    }
    FOR_EACH_PROFILER (profiler) {
        if (!profiler->poll)
            continue;
        enter_profiler(profiler);
        const int64_t due = profiler->poll(jni);
        leave_profiler(profiler);
        earliest = JP_MIN(earliest, due);
    }
    return earliest;
}

static int64_t next_deadline(JNIEnv *jni)
{
    const int64_t next_poll = poll_jvm(jni);
    const int64_t window_end = deadline_in(window_remaining_ms());
    const int64_t deadline = JP_MIN(next_poll, window_end);
    return JP_MIN(deadline, next_tick);
}

static void tick(void)
{
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler) {
        if (!profiler->tick)
            continue;
        enter_profiler(profiler);
        profiler->tick();
        leave_profiler(profiler);
    }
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
    struct request *request;
    while (await_work(stopped ? INT64_MAX : next_deadline(jni), &request)) {
        if (!stopped && window_remaining_ms() == 0)
            ship_window(jni, cut_window(false));
        if (atomic_exchange(&should_end_early, false) && !stopped)
            ship_early(jni);
        if (!stopped && jp_monotonic_nanos() >= next_tick)
            tick();
        if (request)
            dispatch(jni, request);
    }
    stop_profiling(jni, false);
    enter_phase(PHASE_DONE);
    (*jvm_vm())->DetachCurrentThread(jvm_vm());
}

bool windows_start(JNIEnv *jni)
{
    if (thread_limit_room() < FEWEST_THREADS) {
        log_line("the process is too near its limit on threads (ulimit -u, or pids.max); the "
                 "program runs without profiling");
        return false;
    }
    wait_init(&changed);
    if (!shipper_configure(settings_current()))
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
    start_profilers(jni);
    enter_phase(PHASE_RUNNING);
    return true;
}

/* Returns false, with nothing done, if the window thread is not running or ends first. */
static bool submit_and_wait(struct request request)
{
    request.messages = status_relay(NULL);
    pthread_mutex_lock(&lock);
    if (phase == PHASE_RUNNING) {
        pending = &request;
        bell_ring(&poll_bell);
        while (!request.done && phase != PHASE_DONE)
            pthread_cond_wait(&changed, &lock);
        pending = NULL;
    }
    pthread_mutex_unlock(&lock);
    status_relay(request.messages);
    return request.done;
}

bool windows_change(const struct options *next)
{
    const bool published = submit_and_wait((struct request){.type = REQUEST_CHANGE, .next = next});
    if (!published)
        settings_discard(next);
    return published;
}

bool windows_stop(void)
{
    return submit_and_wait((struct request){.type = REQUEST_STOP});
}

bool windows_are_stopped(void)
{
    return stopped;
}

void windows_send_status(void)
{
    submit_and_wait((struct request){.type = REQUEST_STATUS});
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

void windows_end_early(void)
{
    pthread_mutex_lock(&lock);
    if (phase == PHASE_RUNNING) {
        should_end_early = true;
        bell_ring(&poll_bell);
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

bool windows_take_reports(void)
{
    pthread_mutex_lock(&lock);
    const bool takes = (phase == PHASE_RUNNING || phase == PHASE_EXITING) && !stopped;
    pthread_mutex_unlock(&lock);
    return takes;
}

void windows_report_status(void)
{
    ship_status_of_instant(true);
}

/* Each profiler's records leave at once, as the time may run out at any of them. */
static void drain_for_report(const struct profiler *const *next, const struct window *window)
{
    for (; *next; next++) {
        if ((*next)->drain && (*next != entered || (*next)->is_reentrant))
            (*next)->drain(NULL, window, &shipping);
        flush();
    }
}

void windows_note_full_heap(void)
{
    heap_is_full = true;
}

bool windows_owe_full_heap(void)
{
    return heap_is_full;
}

void windows_report_window(bool is_last)
{
    /* The samples of a window that is half drained keep their own dates. */
    if (undrained)
        drain_for_report(undrained, &draining);
    undrained = NULL;

    struct window window = cut_window(true);
    window.final = is_last;
    drain_for_report(profilers, &window);
    window.final = false;
    ship_status(&window, NULL, false);
}

void windows_deliver_report(bool is_last, int64_t deadline)
{
    pthread_mutex_lock(&ship_lock);
    shipper_flush();
    has_sent_last_report = is_last;
    if (is_last)
        shipper_finish(deadline);
    else
        shipper_secure(deadline);
    pthread_mutex_unlock(&ship_lock);
}
