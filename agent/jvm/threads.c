/* The thread registry's slots, kept in step with the kernel's list of tasks. */
#include "jvm/threads.h"

#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "support/cost.h"
#include "support/status.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Never held across a call into the JVM, where a debugger could suspend the holder. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const struct thread_observer *observer;
static uint16_t free_slots[THREADS_MAX];
static uint32_t free_count;
static pthread_mutex_t scan_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*_Atomic after_scan)(void);
static void (*_Atomic on_leaving)(const struct thread *thread);
static struct name_labels unknown_labels;

int threads_init(void)
{
    void *slots = mmap(NULL, THREADS_MAX * sizeof(struct thread), PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (slots == MAP_FAILED)
        return -ENOMEM;
    madvise(slots, THREADS_MAX * sizeof(struct thread), MADV_NOHUGEPAGE);
    thread_registry.slots = slots;
    return 0;
}

static _Atomic uint16_t *index_entry(pid_t tid, uint32_t value)
{
    for (uint32_t i = 0; i < THREADS_INDEX_REACH; i++) {
        _Atomic uint16_t *entry = &thread_registry.index[((uint32_t)tid + i) % THREADS_INDEX_SIZE];
        if (*entry == value)
            return entry;
    }
    return NULL;
}

static void derive_labels(const char *name, struct name_labels *labels)
{
    if (thread_registry.name_hooks.derive)
        thread_registry.name_hooks.derive(name, labels);
}

void threads_hook_names(const struct thread_name_hooks *hooks)
{
    thread_registry.name_hooks = *hooks;
    derive_labels(THREAD_UNKNOWN, &unknown_labels);
}

void thread_name_fit(const char *name, char fitted[THREAD_NAME_SIZE])
{
    if (thread_registry.name_hooks.fit && thread_registry.name_hooks.fit(name, fitted))
        return;
    size_t length = strnlen(name, THREAD_NAME_SIZE - 1);
    while (length > 0 && jvm_continues_character(name + length))
        length--;
    snprintf(fitted, THREAD_NAME_SIZE, "%.*s", (int)length, name);
}

/* Under the lock. A slot has no `tid` yet when it gets its thread's first name. */
static void write_name(struct thread *thread, const char *name, const struct name_labels *labels)
{
    const size_t size = strnlen(name, THREAD_NAME_SIZE - 1);
    thread->name_version++;
    /* Release: a thread_name() that reads one of these also sees the odd version. */
    for (size_t i = 0; i < size; i++)
        atomic_store_explicit(&thread->name[i], name[i], memory_order_release);
    thread->name[size] = '\0';
    thread->name_version++;
    if (thread_registry.name_hooks.named)
        thread_registry.name_hooks.named(thread, labels, thread->tid == 0);
}

static struct thread *add_locked(pid_t tid)
{
    _Atomic uint16_t *entry = index_entry(tid, 0);
    if (!entry || (free_count == 0 && thread_registry.slots_used == THREADS_MAX))
        return NULL;
    if (free_count == 0) {
        free_slots[free_count++] = (uint16_t)thread_registry.slots_used++;
        cost_add_memory(sizeof(struct thread));
    }

    struct thread *thread = &thread_registry.slots[free_slots[--free_count]];
    write_name(thread, THREAD_UNKNOWN, &unknown_labels);
    thread->cpu_on_leaving = 0;
    thread->serial++;
    thread->tid = tid;
    *entry = (uint16_t)(thread_slot(thread) + 1);
    if (observer)
        observer->added(thread, true);
    return thread;
}

static void remove_locked(struct thread *thread)
{
    if (observer)
        observer->removed(thread);
    *index_entry(thread->tid, thread_slot(thread) + 1) = 0;
    thread->tid = 0;
    free_slots[free_count++] = (uint16_t)thread_slot(thread);
}

struct thread *threads_add(pid_t tid)
{
    pthread_mutex_lock(&lock);
    struct thread *thread = thread_find(tid);
    /* Ids come round again, but a thread's CPU clock never runs backwards. */
    if (thread && thread->cpu_on_leaving > jp_clock_nanos(thread_cpu_clock(tid))) {
        remove_locked(thread);
        thread = NULL;
    }
    if (!thread)
        thread = add_locked(tid);
    if (thread)
        thread->cpu_on_leaving = 0;
    pthread_mutex_unlock(&lock);
    status_dropped("threads", !thread);
    return thread;
}

void threads_on_leaving(void (*function)(const struct thread *thread))
{
    on_leaving = function;
}

void threads_leave_jvm(struct thread *thread)
{
    void (*function)(const struct thread *) = on_leaving;
    if (function)
        function(thread);
    const int64_t cpu = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    pthread_mutex_lock(&lock);
    thread->cpu_on_leaving = cpu;
    if (observer)
        observer->leaves_jvm(thread);
    pthread_mutex_unlock(&lock);
}

bool threads_rename_if_unchanged(struct thread *thread, uint32_t name_version, const char *name)
{
    struct name_labels labels;
    derive_labels(name, &labels);
    pthread_mutex_lock(&lock);
    const bool unchanged = thread->name_version == name_version;
    if (unchanged)
        write_name(thread, name, &labels);
    pthread_mutex_unlock(&lock);
    return unchanged;
}

void threads_observe(const struct thread_observer *new_observer)
{
    pthread_mutex_lock(&lock);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        if (thread->tid && observer)
            observer->removed(thread);
        if (thread->tid && new_observer)
            new_observer->added(thread, false);
    }
    observer = new_observer;
    pthread_mutex_unlock(&lock);
}

/* The lock is taken anew for each, so that starting threads do not wait for the whole round. */
void threads_visit(void (*visit)(struct thread *thread, void *argument), void *argument)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        pthread_mutex_lock(&lock);
        if (thread_registry.slots[i].tid)
            visit(&thread_registry.slots[i], argument);
        pthread_mutex_unlock(&lock);
    }
}

char thread_kernel_state(pid_t tid)
{
    char stat[64]; /* "tid (name) state ..." */
    const char *name_end =
        thread_read_file(tid, "stat", stat, sizeof(stat)) ? strrchr(stat, ')') : NULL;
    if (!name_end || name_end[1] != ' ')
        return '\0';
    return name_end[2];
}

/* A new thread bears its parent's name until it sets its own, so each is read in two scans. */
static void adopt_kernel_name(struct thread *thread)
{
    char name[32];
    if (thread->name_reads_left == 0 || !thread_read_file(thread->tid, "comm", name, sizeof(name)))
        return;
    name[strcspn(name, "\n")] = '\0';
    struct name_labels labels;
    derive_labels(name, &labels);
    pthread_mutex_lock(&lock);
    if (!thread->jni && !thread->cpu_on_leaving)
        write_name(thread, name, &labels);
    pthread_mutex_unlock(&lock);
    thread->name_reads_left--;
}

/* Returns the number of threads that are left. Java threads are known to be alive. */
static uint32_t remove_ended(void)
{
    uint32_t alive = 0;
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        if (thread->tid && !thread->jni) {
            pthread_mutex_lock(&lock);
            if (thread->tid && jp_clock_nanos(thread_cpu_clock(thread->tid)) < 0)
                remove_locked(thread);
            pthread_mutex_unlock(&lock);
            adopt_kernel_name(thread);
        }
        alive += thread->tid != 0;
    }
    return alive;
}

static void add_unknown(void)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));) {
        const pid_t tid = (pid_t)strtol(task->d_name, NULL, 10);
        if (tid <= 0)
            continue;
        pthread_mutex_lock(&lock);
        struct thread *added = thread_find(tid) ? NULL : add_locked(tid);
        pthread_mutex_unlock(&lock);
        if (added) {
            added->name_reads_left = 2;
            adopt_kernel_name(added);
        }
    }
    closedir(tasks);
}

void threads_scan(void)
{
    pthread_mutex_lock(&scan_lock);
    /* The folder's link count gives the number of threads without listing them. */
    const uint32_t known = remove_ended();
    struct stat tasks;
    if (stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink != known + 2)
        add_unknown();
    pthread_mutex_unlock(&scan_lock);

    void (*function)(void) = after_scan;
    if (function)
        function();
}

void threads_after_scan(void (*function)(void))
{
    after_scan = function;
}

struct thread *thread_of_event(void)
{
    static _Thread_local pid_t tid;
    if (!tid)
        tid = (pid_t)syscall(SYS_gettid);
    return thread_find(tid);
}
