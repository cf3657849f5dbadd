#include "profilers/cpu_wait.h"

#include "jvmpulse/clock.h"
#include "support/status.h"

#include <pthread.h>
#include <unistd.h>

/* Guards what follows. No file is read under it, since ending threads take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int64_t total_ns;
/* By slot: how much of the thread's run delay is in the total. */
static struct counted {
    uint32_t serial;
    int64_t delay_ns;
} counted[THREADS_MAX];

static void count(const struct thread *thread)
{
    const uint32_t serial = thread->serial;
    struct schedstat now;
    if (!schedstat_read(thread->tid, &now))
        return;
    pthread_mutex_lock(&lock);
    struct counted *known = &counted[thread_slot(thread)];
    const int64_t before = known->serial == serial ? known->delay_ns : 0;
    if (thread->serial == serial && now.delay_ns > before) {
        total_ns += now.delay_ns - before;
        *known = (struct counted){serial, now.delay_ns};
    }
    pthread_mutex_unlock(&lock);
}

void cpu_wait_follow_threads(void)
{
    threads_on_leaving(count);
}

int64_t cpu_wait_total(void)
{
    /* A thread that has not run has ended no wait, and its clock is cheaper to read than its file.
     */
    static int64_t cpu_when_counted[THREADS_MAX];
    struct schedstat own;
    if (!schedstat_read(gettid(), &own)) {
        status_off("cpuWait", "the kernel gives no run delay in /proc/self/task/*/schedstat");
        return -1;
    }
    status_on("cpuWait");
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        const pid_t tid = thread_registry.slots[i].tid;
        const int64_t cpu = tid ? jp_clock_nanos(thread_cpu_clock(tid)) : -1;
        if (cpu > 0 && cpu != cpu_when_counted[i])
            count(&thread_registry.slots[i]);
        cpu_when_counted[i] = cpu;
    }
    pthread_mutex_lock(&lock);
    const int64_t total = total_ns;
    pthread_mutex_unlock(&lock);
    return total;
}
