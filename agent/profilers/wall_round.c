/*
 * A running thread owes its time to its next sample. A sleeping one is never signalled: its stack
 * is read through JVMTI, and stands for as long as its CPU clock does not move.
 */
#include "profilers/wall_round.h"

#include "jvm/flink_waits.h"
#include "jvm/jvm.h"
#include "jvm/thread_tasks.h"
#include "jvm/virtual_threads.h"
#include "jvmpulse/clock.h"
#include "profilers/sampler.h"
#include "stacks/java_stack.h"
#include "support/status.h"

#include <string.h>

#define BATCH_MAX 256
/* CPU samples that come at least this often serve the wall profile too. */
#define SHARED_PERIOD_NS (10 * JP_NANOS_PER_MILLI)
/* A stretch has one round more for every so many that the thread has slept through. */
#define ROUNDS_PER_SKIP 8

struct sleep {
    const char *state; /* NULL if there is no sleep. */
    const char *wait;
    int64_t cpu;
    uint64_t rounds;
    struct stack stack;
    /* Not yet flushed. Below zero while a stretch has taken more than they held. */
    int64_t weight;
    int64_t count;
};

/*
 * Rounds with one look, on any of them by chance, at a thread that has slept for long. Every round
 * goes to that sleep. If the look finds the thread elsewhere, it moves the weight of all rounds
 * there at once. So the weights are true on average, also when the stretch is cut short.
 */
struct stretch {
    uint32_t rounds;
    uint32_t rounds_left;
    uint32_t look_at;    /* A value of `rounds_left`. */
    struct sleep former; /* The long sleep, once the look has found it ended. */
};

struct watch {
    uint32_t serial; /* The thread's; 0 if the slot is not watched. */
    uint32_t name_version;
    int64_t cpu_paid; /* The thread's, in the last round. */
    struct sleep sleep;
    struct stretch stretch;
    char *name;
    bool has_timer;
    int timer;
    int timer_signal;
    struct flink_task flink;
};

/* Sleepers whose stacks are still to be read. */
struct batch {
    jthread java[BATCH_MAX];
    struct thread *threads[BATCH_MAX];
    jint count;
};

static struct watch watches[THREADS_MAX];

static void flush(const struct watch *watch, struct sleep *sleep)
{
    if (sleep->weight <= 0)
        return;
    const struct sample sample = {.stack = sleep->stack,
                                  .thread = watch->name ? watch->name : "[unknown]",
                                  .state = sleep->state,
                                  .wait = sleep->wait,
                                  .weight = sleep->weight,
                                  .count = JP_MAX(sleep->count, 1)};
    if (sample.stack.depth)
        table_add(&sampler.wall.table, &sample);
    else
        recorder_add_marker(&sampler.wall, "[table_full]", sample);
    sleep->weight = sleep->count = 0;
}

static void end_sleep(const struct watch *watch, struct sleep *sleep)
{
    if (!sleep->state)
        return;
    flush(watch, sleep);
    java_stack_free(&sleep->stack);
    *sleep = (struct sleep){0};
}

static void settle_owed(struct thread *thread, const char *name)
{
    const int64_t owed = atomic_exchange(&thread->wall_owed, 0);
    if (owed)
        recorder_add_marker(
            &sampler.wall, "[unsampled]",
            (struct sample){.thread = name, .state = "RUNNABLE", .weight = owed, .count = 1});
}

static void forget(struct thread *thread, struct watch *watch)
{
    end_sleep(watch, &watch->sleep);
    end_sleep(watch, &watch->stretch.former);
    settle_owed(thread, watch->name ? watch->name : "[unknown]");
    if (watch->has_timer)
        sampler_timer_delete(watch->timer);
    free(watch->name);
    *watch = (struct watch){0};
}

static void charge_running(struct thread *thread, struct watch *watch, int64_t elapsed)
{
    thread->wall_owed += elapsed;
    const int64_t cpu_period = sampler.cpu_period;
    if (cpu_period && cpu_period <= SHARED_PERIOD_NS)
        return;
    if (!watch->has_timer || watch->timer_signal != sampler.signal) {
        if (watch->has_timer)
            sampler_timer_delete(watch->timer);
        watch->timer_signal = sampler.signal;
        watch->timer = sampler_timer_create(thread->tid);
        watch->has_timer = watch->timer >= 0;
    }
    if (watch->has_timer)
        sampler_timer_set(watch->timer, 0, 1, 0);
}

/* NULL if the thread is on a CPU or waiting for one. */
static const char *sleep_state(pid_t tid, jint state)
{
    if (state & JVMTI_THREAD_STATE_BLOCKED_ON_MONITOR_ENTER)
        return "BLOCKED";
    if (state & (JVMTI_THREAD_STATE_SLEEPING | JVMTI_THREAD_STATE_IN_OBJECT_WAIT |
                 JVMTI_THREAD_STATE_PARKED))
        return state & JVMTI_THREAD_STATE_WAITING_WITH_TIMEOUT ? "TIMED_WAITING" : "WAITING";
    /* Left are runnable threads, and carriers, which "wait" while they run a virtual thread. */
    return thread_is_runnable(tid) ? NULL : "IO_WAIT";
}

static const char *state_beside_stack(pid_t tid, jint state)
{
    const char *asleep = sleep_state(tid, state);
    return asleep ? asleep : "RUNNABLE";
}

static void keep_stack(struct watch *watch, struct stack stack)
{
    watch->sleep.stack = stack;
    if (!recorder_may_keep_stack()) {
        end_sleep(watch, &watch->sleep); /* The stack is then read again in every round. */
        status_warn("the stacks of sleeping threads do not fit into `memory`, which makes the "
                    "wall profile cost more");
    }
}

/* Tells whether the thread is the application's. */
static bool update_name(const struct thread *thread, struct watch *watch)
{
    char name[THREAD_NAME_SIZE];
    watch->name_version = thread->name_version;
    thread_name(thread, name);
    if (!watch->name || strcmp(watch->name, name) != 0) {
        free(watch->name);
        watch->name = strdup(name);
    }
    return strncmp(name, "jvmpulse-", strlen("jvmpulse-")) != 0;
}

/* Before JDK 17 each request stops all threads, so one is made for the whole batch. */
static void read_stacks(JNIEnv *jni, struct batch *batch)
{
    jvmtiEnv *env = jvm_env();
    const uint32_t depth = sampler.wall.depth;
    jvmtiStackInfo *stacks = NULL;
    if (batch->count > 0 && jvm_version() < 17 &&
        (*env)->GetThreadListStackTraces(env, batch->count, batch->java, (jint)depth + 1, &stacks))
        stacks = NULL;

    for (jint i = 0; i < batch->count; i++) {
        struct watch *watch = &watches[thread_slot(batch->threads[i])];
        if (stacks) /* The safepoint may have been long in coming, and the thread have moved on. */
            watch->sleep.state = state_beside_stack(batch->threads[i]->tid, stacks[i].state);
        const struct stack stack =
            stacks ? java_stack_from(stacks[i].frame_buffer, stacks[i].frame_count, depth)
                   : java_stack_read(batch->java[i], depth);
        /* It may have taken up a task since it was found asleep. */
        if (batch->threads[i]->name_version != watch->name_version)
            update_name(batch->threads[i], watch);
        keep_stack(watch, stack);
        thread_return(jni, batch->threads[i], batch->java[i]);
    }
    jvm_free(stacks);
    batch->count = 0;
}

/*
 * A carrier "waits" whatever its virtual thread does, and its stack ends where that thread's
 * begins. Takes the state and stack from the virtual thread, and tells whether there was one.
 */
static bool read_pinned(JNIEnv *jni, struct watch *watch, pid_t tid, jthread carrier, jint state)
{
    const bool carries =
        (state & JVMTI_THREAD_STATE_WAITING) && strcmp(watch->sleep.state, "IO_WAIT") == 0;
    jthread pinned = carries ? virtual_thread_on(carrier) : NULL;
    if (!pinned)
        return false;
    (*jvm_env())->GetThreadState(jvm_env(), pinned, &state);
    watch->sleep.state = state_beside_stack(tid, state);
    keep_stack(watch, java_stack_read(pinned, sampler.wall.depth));
    (*jni)->DeleteLocalRef(jni, pinned);
    return true;
}

/* The thread that wakes a Flink task stops its timer, which may be long before it gets a core. */
static void update_wait(JNIEnv *jni, struct thread *thread, struct watch *watch)
{
    jthread java = thread_borrow(thread);
    if (!java)
        return;
    const char *wait = flink_wait(jni, java, &watch->flink);
    thread_return(jni, thread, java);
    if (wait != watch->sleep.wait)
        flush(watch, &watch->sleep);
    watch->sleep.wait = wait;
}

static void go_on_sleeping(struct sleep *sleep, int64_t elapsed)
{
    sleep->weight += elapsed;
    sleep->count++;
    sleep->rounds++;
}

/* Finds out what a thread does that has run since the last look, and charges it so many rounds. */
static void look_anew(JNIEnv *jni, struct thread *thread, int64_t cpu, int64_t elapsed,
                      int64_t rounds, struct batch *batch)
{
    struct watch *watch = &watches[thread_slot(thread)];
    const pid_t tid = thread->tid;
    jthread java = update_name(thread, watch) ? thread_borrow(thread) : NULL;
    if (!java)
        return;
    jint state = 0;
    (*jvm_env())->GetThreadState(jvm_env(), java, &state);
    const bool on_cpu = jp_clock_nanos(thread_cpu_clock(tid)) != cpu;
    const char *asleep = on_cpu ? NULL : sleep_state(tid, state);
    if (!asleep) {
        charge_running(thread, watch, rounds * elapsed);
        thread_return(jni, thread, java);
        return;
    }

    watch->sleep = (struct sleep){
        .state = asleep,
        .wait = flink_may_be_task(watch->name) ? flink_wait(jni, java, &watch->flink) : NULL,
        .cpu = cpu,
        .weight = rounds * elapsed,
        .count = rounds,
    };
    if (read_pinned(jni, watch, tid, java, state)) {
        thread_return(jni, thread, java);
        return;
    }
    batch->java[batch->count] = java;
    batch->threads[batch->count++] = thread;
    if (batch->count == BATCH_MAX || jvm_version() >= 17)
        read_stacks(jni, batch);
}

/* What shows without a system call: a new name, or a CPU sample. */
static bool has_woken(const struct thread *thread, struct watch *watch)
{
    const int64_t paid_before = watch->cpu_paid;
    watch->cpu_paid = thread->cpu_paid;
    return watch->cpu_paid != paid_before || thread->name_version != watch->name_version;
}

static void begin_stretch(struct watch *watch, uint32_t longest)
{
    static unsigned seed;
    const uint64_t wanted = watch->sleep.wait ? 0 : watch->sleep.rounds / ROUNDS_PER_SKIP;
    const uint8_t skips = (uint8_t)JP_MIN(wanted, longest - 1);
    struct stretch *stretch = &watch->stretch;
    end_sleep(watch, &stretch->former);
    stretch->rounds = stretch->rounds_left = 1U + skips;
    stretch->look_at = (uint32_t)rand_r(&seed) % stretch->rounds;
}

static void charge(JNIEnv *jni, struct thread *thread, int64_t elapsed, struct batch *batch)
{
    struct watch *watch = &watches[thread_slot(thread)];
    struct sleep *sleep = &watch->sleep;
    struct stretch *stretch = &watch->stretch;
    if (--stretch->rounds_left != stretch->look_at) {
        go_on_sleeping(stretch->former.state ? &stretch->former : sleep, elapsed);
        return;
    }
    const int64_t cpu = jp_clock_nanos(thread_cpu_clock(thread->tid));
    if (sleep->state && cpu == sleep->cpu && thread->name_version == watch->name_version) {
        if (sleep->wait)
            update_wait(jni, thread, watch);
        go_on_sleeping(sleep, elapsed);
        return;
    }
    const int64_t rounds = stretch->rounds;
    if (rounds == 1) {
        end_sleep(watch, sleep);
    } else {
        stretch->former = *sleep;
        stretch->former.weight -= (rounds - 1) * elapsed;
        stretch->former.count -= rounds - 1;
        *sleep = (struct sleep){0};
    }
    look_anew(jni, thread, cpu, elapsed, rounds, batch);
}

/* Within a stage the next sample is as good as any, and unlike this it has a stack. */
static void at_task_end(struct thread *thread, JNIEnv *jni, bool stage_changes)
{
    if (!stage_changes)
        return;
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    settle_owed(thread, name);
}

void wall_round(JNIEnv *jni, int64_t elapsed, uint32_t longest_stretch)
{
    /* One look that stood for many times a long pause would be far off. */
    static int64_t elapsed_before;
    const bool is_late = elapsed > 2 * elapsed_before;
    elapsed_before = elapsed;

    threads_at_task_end(ACCOUNT_WALL, at_task_end);
    struct batch batch;
    batch.count = 0;
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        struct watch *watch = &watches[i];
        const uint32_t serial = thread->jni ? thread->serial : 0;
        if (watch->serial && watch->serial != serial)
            forget(thread, watch);
        watch->serial = serial;
        if (!serial)
            continue;
        if (has_woken(thread, watch) || is_late)
            begin_stretch(watch, 1);
        else if (watch->stretch.rounds_left == 0)
            begin_stretch(watch, longest_stretch);
        charge(jni, thread, elapsed, &batch);
    }
    read_stacks(jni, &batch);
}

void wall_flush(void)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        flush(&watches[i], &watches[i].sleep);
        flush(&watches[i], &watches[i].stretch.former);
    }
}

void wall_forget(void)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++)
        forget(&thread_registry.slots[i], &watches[i]);
}
