#include "support/cost.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "support/c_locale.h"
#include "support/thread_limit.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

/* Enough to run Java code beneath the JVM's guard zones. Only touched pages are resident. */
#define STACK_BYTES ((size_t)512 * 1024)
#define CALLS_PER_MEASURED 32
#define MOST_KNOWN_THREADS 32

struct agent_thread {
    char name[16];
    void (*run)(void *);
    void *argument;
    clockid_t clock;
    struct agent_thread *next;
};

static _Atomic int64_t memory_bytes;
static _Atomic int64_t cpu_nanos; /* On application threads, and of our threads that have ended. */
static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static struct agent_thread *running;
static _Atomic pthread_t known_threads[MOST_KNOWN_THREADS]; /* `running`, without its lock. */
static _Thread_local bool is_counted;

void cost_add_memory(int64_t bytes)
{
    atomic_fetch_add_explicit(&memory_bytes, bytes, memory_order_relaxed);
}

int64_t cost_memory(void)
{
    return atomic_load_explicit(&memory_bytes, memory_order_relaxed);
}

void cost_add_cpu(int64_t nanos)
{
    atomic_fetch_add_explicit(&cpu_nanos, nanos, memory_order_relaxed);
}

int64_t cost_scope_begin(void)
{
    if (is_counted)
        return -1;
    is_counted = true;
    return jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
}

void cost_scope_end(const int64_t *began)
{
    if (*began < 0)
        return;
    cost_add_cpu(jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) - *began);
    is_counted = false;
}

/* Starts one reading late, since the calls that are not measured make none. */
int64_t cost_callback_begin(uint64_t noise)
{
    if (noise * UINT64_C(0x9e3779b97f4a7c15) > UINT64_MAX / CALLS_PER_MEASURED)
        return 0;
    const int64_t before = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    const int64_t start = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    return start + (start - before);
}

int64_t cost_callback_end(int64_t begun)
{
    const int64_t used = begun ? jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID) - begun : 0;
    if (used <= 0)
        return 0;
    cost_add_cpu(used * CALLS_PER_MEASURED);
    return used * CALLS_PER_MEASURED;
}

int64_t cost_cpu(void)
{
    pthread_mutex_lock(&running_lock);
    int64_t total = atomic_load_explicit(&cpu_nanos, memory_order_relaxed);
    for (const struct agent_thread *thread = running; thread; thread = thread->next) {
        const int64_t nanos = jp_clock_nanos(thread->clock);
        total += JP_MAX(nanos, 0);
    }
    pthread_mutex_unlock(&running_lock);
    return total;
}

bool cost_is_own_thread(void)
{
    const pthread_t self = pthread_self();
    for (size_t i = 0; i < JP_COUNT(known_threads); i++)
        if (known_threads[i] == self)
            return true;
    return false;
}

static void replace_known_thread(pthread_t former, pthread_t next)
{
    for (size_t i = 0; i < JP_COUNT(known_threads); i++)
        if (atomic_compare_exchange_strong(&known_threads[i], &(pthread_t){former}, next))
            return;
}

static void *run_counted(void *argument)
{
    JP_AUTO_FREE struct agent_thread *self = argument;
    c_locale_enter();
    is_counted = true;
    pthread_setname_np(pthread_self(), self->name);
    pthread_getcpuclockid(pthread_self(), &self->clock);
    pthread_mutex_lock(&running_lock);
    self->next = running;
    running = self;
    pthread_mutex_unlock(&running_lock);

    replace_known_thread(0, pthread_self());
    self->run(self->argument);
    replace_known_thread(pthread_self(), 0);

    pthread_mutex_lock(&running_lock);
    struct agent_thread **link = &running;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    cost_add_cpu(jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID));
    pthread_mutex_unlock(&running_lock);
    return NULL;
}

/* The new thread leaves the application's signals to it, and gets EPIPE in place of SIGPIPE. */
static int create_thread(struct agent_thread *start, size_t stack_bytes, pthread_t *thread)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGSYS};
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (size_t i = 0; i < JP_COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    sigdelset(&blocked, SAMPLING_SIGNAL);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack_bytes > 0)
        pthread_attr_setstacksize(&attributes, stack_bytes);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    const int error = pthread_create(thread, &attributes, run_counted, start);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return -error;
}

int cost_start_thread(const char *name, void (*run)(void *), void *argument, pthread_t *thread)
{
    if (!thread_limit_take())
        return -EAGAIN;
    struct agent_thread *start = malloc(sizeof(*start));
    if (!start)
        return -ENOMEM;
    *start = (struct agent_thread){.run = run, .argument = argument};
    (void)snprintf(start->name, sizeof(start->name), "%s", name);

    int error = create_thread(start, STACK_BYTES, thread);
    if (error == -EINVAL) /* The process's thread-local storage does not fit in a small stack. */
        error = create_thread(start, 0, thread);
    if (error)
        free(start);
    return error;
}
