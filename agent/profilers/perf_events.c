#include "profilers/perf_events.h"

#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* At most this many threads have events, whose pages are locked in memory. */
#define RINGS_MAX 512
#define KERNEL_EVENT_PAGES 2
#define USER_EVENT_PAGES 1
#define SHORTEST_PERIOD_NS JP_NANOS_PER_MILLI
/* jvmpulse-perf sleeps this long after each pass, so that short-lived threads get no events. */
#define REST_NS (20 * JP_NANOS_PER_MILLI)

/* Guards the latest request to jvmpulse-perf. It is never held across a system call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct request {
    uint32_t number;
    int64_t period; /* 0 to stop. */
    int signo;
    bool is_requested;
} request;
static _Atomic bool is_allowed;

/* Only jvmpulse-perf uses it. */
static uint32_t ring_count;

static int open_event(struct perf_event_attr *attributes, pid_t tid)
{
    attributes->size = sizeof(*attributes);
    attributes->type = PERF_TYPE_SOFTWARE;
    attributes->config = PERF_COUNT_SW_CPU_CLOCK;
    return (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/*
 * The mapping keeps the event alive, so it takes none of the application's descriptors, and a
 * forked child does not get it. Being read-only, it lets the kernel overwrite old records.
 */
static void *map_and_close(int fd, size_t pages)
{
    void *mapping = mmap(NULL, pages * perf_events.page_size, PROT_READ, MAP_SHARED, fd, 0);
    const int error = errno;
    close(fd);
    errno = error;
    if (mapping == MAP_FAILED)
        return NULL;
    cost_add_memory((int64_t)(pages * perf_events.page_size));
    return mapping;
}

static void unmap(void *mapping, size_t pages)
{
    if (mapping) {
        munmap(mapping, pages * perf_events.page_size);
        cost_add_memory(-(int64_t)(pages * perf_events.page_size));
    }
}

/* Returns NULL with errno set if it fails. */
static void *open_kernel_event(pid_t tid, int64_t period)
{
    struct perf_event_attr attributes = {
        .sample_period =
            (uint64_t)JP_MIN(JP_MAX(period, SHORTEST_PERIOD_NS), KERNEL_EVENT_LONGEST_PERIOD_NS),
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = PERF_SP_AND_PC,
        .exclude_user = 1,
        .exclude_callchain_user = 1,
        .write_backward = 1,
    };
    const int fd = open_event(&attributes, tid);
    return fd < 0 ? NULL : map_and_close(fd, KERNEL_EVENT_PAGES);
}

static void *open_user_event(pid_t tid, int signo)
{
    struct perf_event_attr attributes = {.sample_period = (uint64_t)perf_events.user_period_ns,
                                         .exclude_kernel = 1};
    const int fd = open_event(&attributes, tid);
    if (fd < 0)
        return NULL;
    const struct f_owner_ex owner = {F_OWNER_TID, tid};
    if (fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, signo) ||
        fcntl(fd, F_SETFL, O_ASYNC)) {
        close(fd);
        return NULL;
    }
    return map_and_close(fd, USER_EVENT_PAGES);
}

static bool try_lock(struct thread_events *events)
{
    if (!atomic_exchange_explicit(&events->busy, true, memory_order_acquire))
        return true;
    sem_post(&perf_events.work); /* The next pass tries again. */
    return false;
}

static void close_events(struct thread_events *events)
{
    ring_count -= events->kernel_ring != NULL;
    unmap(events->kernel_ring, KERNEL_EVENT_PAGES);
    unmap(events->user_event, USER_EVENT_PAGES);
    events->kernel_ring = NULL;
    events->user_event = NULL;
    events->serial = 0;
}

static void open_events(struct thread_events *events, pid_t tid, const struct request *settings)
{
    events->head_seen = 0;
    events->kernel_ring = ring_count < RINGS_MAX ? open_kernel_event(tid, settings->period) : NULL;
    if (!events->kernel_ring) {
        status_dropped("kernelStackThreads", jp_clock_nanos(thread_cpu_clock(tid)) >= 0);
        return;
    }
    ring_count++;
    /* When a real-time signal finds its queue full, the kernel sends a fatal SIGIO instead. */
    if (perf_events.user_period_ns < perf_events.tick_ns && settings->signo < SIGRTMIN)
        events->user_event = open_user_event(tid, settings->signo);
}

/* Gives events to the threads that want them and to no others. Tells whether that is done. */
static bool update_events(const struct request *settings)
{
    const bool is_on = perf_events.on;
    bool done = true;
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        const struct thread *thread = &thread_registry.slots[i];
        struct thread_events *events = &perf_events.slots[i];
        const uint32_t serial = thread->serial;
        const pid_t tid = thread->tid;
        const uint32_t wanted = is_on && tid && events->wanted == serial ? serial : 0;
        if (events->serial == wanted)
            continue;
        if (!try_lock(events)) {
            done = false;
            continue;
        }
        close_events(events);
        events->serial = wanted;
        if (wanted)
            open_events(events, tid, settings);
        atomic_store_explicit(&events->busy, false, memory_order_release);
    }
    return done;
}

/* To those who may not see them, every address reads as zero. */
static bool kernel_has_names(void)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return false;
    char line[512];
    bool visible = false;
    while (fgets(line, sizeof(line), symbols)) {
        char *rest;
        visible = strtoull(line, &rest, 16) != 0;
        if (visible || jp_starts_with_ignoring_case(rest, " t "))
            break;
    }
    (void)fclose(symbols);
    return visible;
}

static const char *explain(int error)
{
    switch (error) {
    case EACCES:
        return "perf events in the kernel need CAP_PERFMON, or kernel.perf_event_paranoid of 1 or "
               "less";
    case EPERM:
        return "perf events are denied, by a security policy or the limit on locked memory";
    case EMFILE:
    case ENFILE:
    case ENOMEM:
        return "no descriptor or memory was free for a perf event";
    default:
        return "this kernel lacks the perf events that Linux has had since 4.7";
    }
}

static const char *find_obstacle(const struct request *settings)
{
    /* A filter cannot be asked what it would do, and systemd's ends the process by default. */
    if (!settings->is_requested && prctl(PR_GET_SECCOMP) > 0)
        return "a seccomp filter might end the process for using perf events; if it allows them, "
               "set cpu_engine=perf";
    void *ring = open_kernel_event(0, settings->period);
    if (!ring)
        return explain(errno);
    unmap(ring, KERNEL_EVENT_PAGES);
    if (!settings->is_requested && !kernel_has_names())
        return "/proc/kallsyms hides the kernel's addresses; see kernel.kptr_restrict";
    return NULL;
}

static void report_obstacle(const char *obstacle, bool is_requested)
{
    status_off("kernelFrames", "%s", obstacle);
    if (is_requested)
        status_warn("cpu_engine=perf does not work here (%s); using ctimer", obstacle);
}

static void apply(const struct request *settings)
{
    const char *obstacle = find_obstacle(settings);
    pthread_mutex_lock(&lock);
    const bool is_current = request.number == settings->number;
    if (is_current && !obstacle) {
        const int64_t period = settings->period;
        perf_events.user_period_ns = (SHORTEST_PERIOD_NS + period - 1) / period * period;
        perf_events.on = is_allowed = true;
        status_on("kernelFrames");
    }
    pthread_mutex_unlock(&lock);
    if (is_current && obstacle)
        report_obstacle(obstacle, settings->is_requested);
}

static void serve_requests(void *unused)
{
    uint32_t applied = 0;
    for (;;) {
        if (sem_wait(&perf_events.work) != 0)
            continue;
        while (sem_trywait(&perf_events.work) == 0)
            continue;
        pthread_mutex_lock(&lock);
        const struct request settings = request;
        pthread_mutex_unlock(&lock);

        /* submit() turns the events off, so this closes all those of the former request. */
        if (update_events(&settings) && settings.number != applied) {
            applied = settings.number;
            if (settings.period)
                apply(&settings);
        }
        const struct timespec rest = jp_timespec(REST_NS);
        nanosleep(&rest, NULL);
    }
}

static bool start_thread(int64_t tick)
{
    static bool started;
    if (started)
        return true;
    perf_events.tick_ns = tick;
    perf_events.page_size = (size_t)sysconf(_SC_PAGESIZE);
    sem_init(&perf_events.work, 0, 0);
    pthread_t thread;
    started = cost_start_thread("jvmpulse-perf", serve_requests, NULL, &thread) == 0;
    return started;
}

static void submit(struct request next)
{
    pthread_mutex_lock(&lock);
    perf_events.on = false;
    next.number = request.number + 1;
    request = next;
    pthread_mutex_unlock(&lock);
    sem_post(&perf_events.work);
}

bool perf_events_start(int64_t period, int64_t tick, int signo, bool is_requested)
{
    if (!start_thread(tick))
        return false;
    is_allowed = false;
    submit((struct request){.period = period, .signo = signo, .is_requested = is_requested});
    return true;
}

void perf_events_stop(void)
{
    submit((struct request){0});
}

bool perf_events_allowed(void)
{
    return is_allowed;
}

void perf_events_remove(const struct thread *thread)
{
    if (atomic_exchange(&perf_events.slots[thread_slot(thread)].wanted, 0))
        sem_post(&perf_events.work);
}
