#include "runtime/windows.h"

#include "jvm/identity.h"
#include "jvm/jvm.h"
#include "jvm/threads.h"
#include "runtime/drain.h"
#include "runtime/ending.h"
#include "runtime/outflow.h"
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

/* The window thread's own, once `phase` has left PHASE_STARTING. */
static int64_t next_tick;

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

static void start_profilers(JNIEnv *jni)
{
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = drain_enter_with_frame(jni, profiler);
        if (profiler->start)
            profiler->start(jni, settings_current());
        drain_leave_with_frame(jni, profiler, pushed);
    }
}

static void announce(JNIEnv *jni)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = drain_enter_with_frame(jni, profiler);
        if (profiler->announce)
            profiler->announce(jni, outflow_sink());
        drain_leave_with_frame(jni, profiler, pushed);
    }
    outflow_flush();
    pthread_mutex_lock(&lock);
    announced = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

static void stop_profilers(JNIEnv *jni, bool jvm_goes_on)
{
    FOR_EACH_PROFILER (profiler) {
        const bool pushed = drain_enter_with_frame(jni, profiler);
        if (profiler->stop)
            profiler->stop(jni);
        if (profiler->restore && jvm_goes_on)
            profiler->restore(jni);
        drain_leave_with_frame(jni, profiler, pushed);
    }
}

static void stop_profiling(JNIEnv *jni, bool jvm_goes_on)
{
    if (drain_is_stopped())
        return;
    drain_set_stopped(jvm_goes_on);
    stop_profilers(jni, jvm_goes_on);
    drain_last_window(jni);
}

static void switch_settings(JNIEnv *jni, const struct options *next)
{
    drain_window_for_change(jni, next);
    drain_set_stopped(false);
    identity_init(next->service);
    outflow_switch(next);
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
        drain_status(false);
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
        drain_enter(profiler);
        const int64_t due = profiler->poll(jni);
        drain_leave(profiler);
        earliest = JP_MIN(earliest, due);
    }
    return earliest;
}

static int64_t next_deadline(JNIEnv *jni)
{
    const int64_t next_poll = poll_jvm(jni);
    const int64_t window_end = deadline_in(drain_remaining_ms());
    const int64_t deadline = JP_MIN(next_poll, window_end);
    return JP_MIN(deadline, next_tick);
}

static void tick(void)
{
    next_tick = deadline_in(TICK_MS);
    FOR_EACH_PROFILER (profiler) {
        if (!profiler->tick)
            continue;
        drain_enter(profiler);
        profiler->tick();
        drain_leave(profiler);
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
    while (await_work(drain_is_stopped() ? INT64_MAX : next_deadline(jni), &request)) {
        const bool stopped = drain_is_stopped();
        if (!stopped)
            drain_window_if_due(jni);
        if (atomic_exchange(&should_end_early, false) && !stopped)
            drain_window_early(jni);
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
    drain_open_first_window();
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
    return drain_is_stopped();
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
    outflow_finish(deadline);
}

bool windows_take_reports(void)
{
    pthread_mutex_lock(&lock);
    const bool takes = (phase == PHASE_RUNNING || phase == PHASE_EXITING) && !drain_is_stopped();
    pthread_mutex_unlock(&lock);
    return takes;
}
