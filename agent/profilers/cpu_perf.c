/*
 * The perf engine: CPU timers, plus the events of cpu_ring.h for threads that have been sampled.
 * Opening an event can take many milliseconds, so a thread of the agent's does all of that.
 */
#include "jvmpulse/ascii.h"
#include "jvmpulse/clock.h"
#include "profilers/cpu_engine.h"
#include "profilers/cpu_ring.h"
#include "profilers/sampler.h"
#include "support/cost.h"
#include "support/status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Their pages are locked in memory. */
#define RINGS_MAX 512
#define NOTES_PAGES 2
#define PACER_PAGES 1
#define SHORTEST_PERIOD_NS JP_NANOS_PER_MILLI
/* Between two passes, so that threads that come and go quickly get no events. */
#define REST_NS (20 * JP_NANOS_PER_MILLI)

/* What start and stop ask of the keeper. It is never held across a system call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct request {
    uint32_t number;
    int64_t period; /* 0 to stop. */
    int signo;
    bool insist;
} request;
static _Atomic bool works;

/* The keeper's own. */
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
    void *mapping = mmap(NULL, pages * rings.page_size, PROT_READ, MAP_SHARED, fd, 0);
    const int error = errno;
    close(fd);
    errno = error;
    if (mapping == MAP_FAILED)
        return NULL;
    cost_add_memory((int64_t)(pages * rings.page_size));
    return mapping;
}

static void unmap(void *mapping, size_t pages)
{
    if (mapping) {
        munmap(mapping, pages * rings.page_size);
        cost_add_memory(-(int64_t)(pages * rings.page_size));
    }
}

/* Returns NULL with errno set if it fails. */
static void *open_notes(pid_t tid, int64_t period)
{
    struct perf_event_attr attributes = {
        .sample_period =
            (uint64_t)JP_MIN(JP_MAX(period, SHORTEST_PERIOD_NS), RING_LONGEST_PERIOD_NS),
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER,
        .sample_regs_user = PERF_SP_AND_PC,
        .exclude_user = 1,
        .exclude_callchain_user = 1,
        .write_backward = 1,
    };
    const int fd = open_event(&attributes, tid);
    return fd < 0 ? NULL : map_and_close(fd, NOTES_PAGES);
}

static void *open_pacer(pid_t tid, int signo)
{
    struct perf_event_attr attributes = {.sample_period = (uint64_t)rings.pace,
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
    return map_and_close(fd, PACER_PAGES);
}

static bool take(struct ring *ring)
{
    if (!atomic_exchange_explicit(&ring->busy, true, memory_order_acquire))
        return true;
    sem_post(&rings.work); /* The next pass tries again. */
    return false;
}

static void close_events(struct ring *ring)
{
    ring_count -= ring->notes != NULL;
    unmap(ring->notes, NOTES_PAGES);
    unmap(ring->pacer, PACER_PAGES);
    ring->notes = NULL;
    ring->pacer = NULL;
    ring->serial = 0;
}

static void open_events(struct ring *ring, pid_t tid, const struct request *settings)
{
    ring->head_seen = 0;
    ring->notes = ring_count < RINGS_MAX ? open_notes(tid, settings->period) : NULL;
    if (!ring->notes) {
        status_dropped("kernelStackThreads", jp_clock_nanos(thread_cpu_clock(tid)) >= 0);
        return;
    }
    ring_count++;
    /* When a real-time signal finds its queue full, the kernel sends a fatal SIGIO instead. */
    if (rings.pace < sampler.tick && settings->signo < SIGRTMIN)
        ring->pacer = open_pacer(tid, settings->signo);
}

/* Gives events to the threads that want them and to no others. Tells whether that is done. */
static bool update_rings(const struct request *settings)
{
    const bool is_on = rings.on;
    bool done = true;
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        const struct thread *thread = &thread_registry.slots[i];
        struct ring *ring = &rings.slots[i];
        const uint32_t serial = thread->serial;
        const pid_t tid = thread->tid;
        const uint32_t wanted = is_on && tid && ring->wanted == serial ? serial : 0;
        if (ring->serial == wanted)
            continue;
        if (!take(ring)) {
            done = false;
            continue;
        }
        close_events(ring);
        ring->serial = wanted;
        if (wanted)
            open_events(ring, tid, settings);
        atomic_store_explicit(&ring->busy, false, memory_order_release);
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
    if (!settings->insist && prctl(PR_GET_SECCOMP) > 0)
        return "a seccomp filter might end the process for using perf events; if it allows them, "
               "set cpu_engine=perf";
    void *notes = open_notes(0, settings->period);
    if (!notes)
        return explain(errno);
    unmap(notes, NOTES_PAGES);
    if (!settings->insist && !kernel_has_names())
        return "/proc/kallsyms hides the kernel's addresses; see kernel.kptr_restrict";
    return NULL;
}

static void report_obstacle(const char *obstacle, bool insist)
{
    status_off("kernelFrames", "%s", obstacle);
    if (insist)
        status_warn("cpu_engine=perf does not work here (%s); using ctimer", obstacle);
}

static void apply(const struct request *settings)
{
    const char *obstacle = find_obstacle(settings);
    pthread_mutex_lock(&lock);
    const bool is_current = request.number == settings->number;
    if (is_current && !obstacle) {
        const int64_t period = settings->period;
        rings.pace = (SHORTEST_PERIOD_NS + period - 1) / period * period;
        rings.on = works = true;
        status_on("kernelFrames");
    }
    pthread_mutex_unlock(&lock);
    if (is_current && obstacle)
        report_obstacle(obstacle, settings->insist);
}

static void keep_rings(void *unused)
{
    uint32_t applied = 0;
    for (;;) {
        if (sem_wait(&rings.work) != 0)
            continue;
        while (sem_trywait(&rings.work) == 0)
            continue;
        pthread_mutex_lock(&lock);
        const struct request settings = request;
        pthread_mutex_unlock(&lock);

        /* A new request finds the rings off, so this closes all events of the former. */
        if (update_rings(&settings) && settings.number != applied) {
            applied = settings.number;
            if (settings.period)
                apply(&settings);
        }
        const struct timespec rest = jp_timespec(REST_NS);
        nanosleep(&rest, NULL);
    }
}

static bool start_keeper(void)
{
    static bool started;
    if (started)
        return true;
    rings.page_size = (size_t)sysconf(_SC_PAGESIZE);
    sem_init(&rings.work, 0, 0);
    pthread_t keeper;
    started = cost_start_thread("jvmpulse-perf", keep_rings, NULL, &keeper) == 0;
    return started;
}

static void ask_keeper(int64_t period)
{
    pthread_mutex_lock(&lock);
    rings.on = false;
    request.number++;
    request.period = period;
    request.signo = sampler.signal;
    pthread_mutex_unlock(&lock);
    sem_post(&rings.work);
}

void cpu_perf_insist(bool insist)
{
    pthread_mutex_lock(&lock);
    request.insist = insist;
    pthread_mutex_unlock(&lock);
}

bool cpu_perf_works(void)
{
    return works;
}

static const char *start(int64_t period)
{
    const char *obstacle = cpu_ctimer.start(period);
    if (obstacle)
        return obstacle;
    if (!start_keeper())
        return "no thread could be started to open perf events";
    works = false;
    ask_keeper(period);
    return NULL;
}

static void stop(void)
{
    ask_keeper(0);
    cpu_ctimer.stop();
}

static bool has_signal(void)
{
    return cpu_ctimer.has_signal();
}

static void add(struct thread *thread)
{
    cpu_ctimer.add(thread);
}

static void remove_thread(struct thread *thread)
{
    cpu_ctimer.remove(thread);
    if (atomic_exchange(&rings.slots[thread_slot(thread)].wanted, 0))
        sem_post(&rings.work);
}

const struct cpu_engine_ops cpu_perf = {
    .start = start,
    .stop = stop,
    .has_signal = has_signal,
    .add = add,
    .remove = remove_thread,
    .follows_ticks = true,
};
