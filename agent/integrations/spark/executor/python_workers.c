#include "integrations/spark/executor/python_workers.h"

#include "sampling/samples.h"
#include "support/status.h"
#include "support/wait.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 1024,
    MAX_GENERATIONS = 16,
};

/* The fields of a `stat` file, counted from the one after the name. */
enum {
    STAT_PARENT = 1,
    STAT_USER = 11,
    STAT_SYSTEM,
    STAT_CHILDREN_USER,
    STAT_CHILDREN_SYSTEM,
    STAT_START = 19,
    STAT_FIELDS
};

struct worker {
    pid_t pid;
    bool is_own_child; /* It was not forked by PySpark's daemon. */
    bool is_gone;
    int64_t start_ticks; /* Tells it from a later process with the same id. */
    int64_t clock_ns;    /* Its own CPU time at the last reading. */
    int64_t children_ns; /* That of the children that it had waited for by then. */
    int64_t charged_ns;  /* Of both. */
    int64_t read_at_ns;
    struct label_set *task;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_on;
static int64_t fresh_since_ticks; /* An older worker may have served tasks that we missed. */
static struct worker workers[MAX_WORKERS];
static size_t count;
static int64_t reaped_ns; /* The CPU time of the JVM's ended children, when last looked at. */

static int64_t nanos_per_tick(void)
{
    return JP_NANOS_PER_SECOND / sysconf(_SC_CLK_TCK);
}

static int64_t ticks_since_boot(void)
{
    return jp_clock_nanos(CLOCK_BOOTTIME) / nanos_per_tick();
}

/* Returns 0; -ESRCH if there is no such process; or another negative errno, such as -EMFILE. */
static int read_stat(pid_t pid, int64_t fields[STAT_FIELDS])
{
    char text[512];
    snprintf(text, sizeof text, "/proc/%d/stat", pid);
    const int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? -errno : -ESRCH;
    const ssize_t size = read(fd, text, sizeof text - 1);
    close(fd);
    text[JP_MAX(size, 0)] = '\0';
    char *at = strrchr(text, ')');
    if (!at || strlen(at) < strlen(") S"))
        return -ESRCH;
    at += strlen(") S");
    for (int i = STAT_PARENT; i < STAT_FIELDS; i++)
        fields[i] = strtoll(at, &at, 10);
    return 0;
}

/* A worker in a container of its own gives an id that means another process here. */
static bool descends_from_jvm(int64_t parent)
{
    int64_t fields[STAT_FIELDS] = {0};
    for (int i = 0; i < MAX_GENERATIONS && parent != getpid(); i++)
        parent = read_stat((pid_t)parent, fields) == 0 ? fields[STAT_PARENT] : 0;
    return parent == getpid();
}

static void charge(struct worker *worker, int64_t total_ns)
{
    if (total_ns <= worker->charged_ns)
        return;
    sample_record(JP_KIND_PYTHON, &(struct sample){
                                      .marker = "[python_worker]",
                                      .labels = worker->task,
                                      .weight = (uint64_t)(total_ns - worker->charged_ns),
                                      .count = 1,
                                  });
    worker->charged_ns = total_ns;
}

/*
 * Returns the CPU time of all its threads and ended children, or marks it as gone. The clock is
 * exact and cheap. `stat` comes second, so that it vouches for whose clock that was. While the
 * JVM has no file descriptor to spare, a clock that has not run backwards must do.
 */
static int64_t measure(struct worker *worker)
{
    clockid_t clock;
    const int64_t now_ns = jp_monotonic_nanos();
    int64_t clock_ns = clock_getcpuclockid(worker->pid, &clock) == 0 ? jp_clock_nanos(clock) : -1;
    int64_t total_ns = worker->charged_ns;
    if (clock_ns != worker->clock_ns || clock_ns <= 0) {
        int64_t fields[STAT_FIELDS] = {0};
        const int error = read_stat(worker->pid, fields);
        const bool is_same = error ? error != -ESRCH && clock_ns >= JP_MAX(worker->clock_ns, 0)
                                   : fields[STAT_START] == worker->start_ticks;
        if (!is_same) {
            worker->is_gone = true;
            return total_ns;
        }
        const int64_t tick = nanos_per_tick();
        if (!error)
            worker->children_ns =
                (fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) * tick;
        total_ns = clock_ns < 0 ? (fields[STAT_USER] + fields[STAT_SYSTEM]) * tick : clock_ns;
        total_ns += worker->children_ns;
    }
    worker->clock_ns = clock_ns;
    worker->read_at_ns = now_ns;
    return total_ns;
}

static void read_worker(struct worker *worker)
{
    if (!worker->is_gone)
        charge(worker, measure(worker));
}

static int64_t nanos_of(struct timeval time)
{
    return time.tv_sec * JP_NANOS_PER_SECOND + time.tv_usec * 1000;
}

/*
 * Without the daemon, a worker exits as it writes its last output, and the JVM has often reaped it
 * before the task has read that. Its CPU time is then in the kernel's total for our ended children.
 * What that total has gained beyond what was charged is shared among the workers that have gone.
 * Other children add to the total too, so no worker gets more than the time since it was read.
 */
static void settle_own_children(void)
{
    int64_t gone = 0;
    int64_t charged_ns = 0;
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        if (!worker->is_own_child)
            continue;
        read_worker(worker);
        gone += worker->is_gone;
        charged_ns += worker->is_gone ? worker->charged_ns : 0;
    }
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    const int64_t total_ns = nanos_of(usage.ru_utime) + nanos_of(usage.ru_stime);
    const int64_t share_ns = gone ? (total_ns - reaped_ns - charged_ns) / gone : 0;
    reaped_ns = total_ns;
    const int64_t now_ns = jp_monotonic_nanos();
    for (struct worker *worker = workers; worker < workers + count; worker++)
        if (worker->is_own_child && worker->is_gone)
            charge(worker, worker->charged_ns + JP_MIN(share_ns, now_ns - worker->read_at_ns));
}

/* Call after any reading. */
static void remove_gone(void)
{
    bool has_own_child = false;
    for (size_t i = 0; i < count; i++)
        has_own_child |= workers[i].is_own_child;
    if (has_own_child)
        settle_own_children();
    for (size_t i = count; i-- > 0;) {
        if (workers[i].is_gone) {
            free(workers[i].task);
            workers[i] = workers[--count];
        }
    }
}

static void read_all(void)
{
    for (size_t i = 0; i < count; i++)
        read_worker(&workers[i]);
    remove_gone();
}

/* NULL if it cannot be followed. A fork starts at no CPU time, so its start-up is charged too. */
static struct worker *add(pid_t pid)
{
    int64_t fields[STAT_FIELDS] = {0};
    if (pid <= 0 || read_stat(pid, fields) != 0 || !descends_from_jvm(fields[STAT_PARENT]))
        return NULL;
    if (count == MAX_WORKERS)
        read_all();
    if (count == MAX_WORKERS)
        return NULL;
    struct worker *worker = &workers[count++];
    *worker = (struct worker){.pid = pid,
                              .start_ticks = fields[STAT_START],
                              .is_own_child = fields[STAT_PARENT] == getpid(),
                              .read_at_ns = jp_monotonic_nanos()};
    if (worker->start_ticks < fresh_since_ticks)
        worker->charged_ns = measure(worker);
    return worker;
}

void python_workers_serve(pid_t pid, const struct label_set *task)
{
    pthread_mutex_lock(&lock);
    struct worker *served = NULL;
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        if (worker->pid == pid)
            read_worker(worker);
        if (worker->pid == pid && !worker->is_gone)
            served = worker;
    }
    if (!served && is_on)
        served = add(pid);
    if (served) {
        free(served->task);
        served->task = label_set_clone(task);
    } else if (is_on) {
        status_dropped("pythonWorkers", 1);
        fresh_since_ticks = ticks_since_boot() + 1;
    }
    remove_gone();
    pthread_mutex_unlock(&lock);
}

void python_workers_read_task(const struct label_set *task)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++)
        if (label_sets_equal(workers[i].task, task))
            read_worker(&workers[i]);
    remove_gone();
    pthread_mutex_unlock(&lock);
}

/* A last report calls this too, and the thread that has crashed may hold the lock. */
void python_workers_read_all(void)
{
    if (!wait_briefly_for(&lock))
        return;
    read_all();
    pthread_mutex_unlock(&lock);
}

void python_workers_set_on(bool on)
{
    pthread_mutex_lock(&lock);
    if (on != is_on) {
        while (count)
            free(workers[--count].task);
        fresh_since_ticks = ticks_since_boot();
    }
    is_on = on;
    pthread_mutex_unlock(&lock);
}
