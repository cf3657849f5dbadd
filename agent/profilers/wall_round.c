/*
 * A running thread owes its time to its next sample. A sleeping one is never signalled: its stack
 * is read from outside, and stands for as long as its CPU clock does not move.
 */
#include "profilers/wall_round.h"

#include "arch/memory.h"
#include "hotspot/java_stack.h"
#include "hotspot/stack_chunks.h"
#include "jvmpulse/clock.h"
#include "profilers/sampler.h"
#include "profilers/sleepers.h"
#include "profilers/wall_orphans.h"
#include "sampling/pool_tasks.h"
#include "support/status.h"

#include <string.h>

/* CPU samples that come at least this often serve the wall profile too. */
#define SHARED_PERIOD_NS (10 * JP_NANOS_PER_MILLI)
/* A stretch has one round more for every so many that the thread has slept through. */
#define ROUNDS_PER_SKIP 8

struct sleep {
    const char *state;        /* NULL if there is no sleep. */
    struct label_set *labels; /* What it waits for, or NULL. They are read again in every round. */
    int64_t cpu;
    bool is_provisional; /* It may change although the thread does not run, as a pause ends. */
    bool is_held;        /* It waits for the JVM, so a pause may come over it. */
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
    uint32_t labels_version;
    int64_t cpu_paid; /* The thread's, in the last round. */
    struct sleep sleep;
    struct stretch stretch;
    struct label_set *labels; /* The thread's. */
    bool has_timer;
    int timer;
    int timer_signal;
    int64_t owes_since; /* When a round last found it running. */
};

struct round {
    JNIEnv *jni;
    int64_t now;
    int64_t elapsed;
    /* Threads that have run since their last look, and for how many rounds each look stands. */
    struct look looks[LOOKS_MAX];
    int64_t rounds[LOOKS_MAX];
    size_t count;
};

static struct watch watches[THREADS_MAX];

static void flush(const struct watch *watch, struct sleep *sleep)
{
    if (sleep->weight <= 0)
        return;
    struct label_set labels = {0};
    label_set_add_all(&labels, watch->labels);
    label_set_add(&labels, &state_label, sleep->state);
    label_set_add_all(&labels, sleep->labels);
    const struct sample sample = {.stack = sleep->stack,
                                  .marker = "[table_full]",
                                  .labels = &labels,
                                  .weight = sleep->weight,
                                  .count = JP_MAX(sleep->count, 1)};
    sample_record(JP_KIND_WALL, &sample);
    sleep->weight = sleep->count = 0;
}

static void end_sleep(const struct watch *watch, struct sleep *sleep)
{
    if (!sleep->state)
        return;
    flush(watch, sleep);
    java_stack_free(&sleep->stack);
    free(sleep->labels);
    *sleep = (struct sleep){0};
}

static void orphan_owed(struct thread *thread, const struct watch *watch)
{
    wall_orphans_leave(watch->labels, atomic_exchange(&thread->wall_owed, 0));
}

static void forget(struct thread *thread, struct watch *watch)
{
    end_sleep(watch, &watch->sleep);
    end_sleep(watch, &watch->stretch.former);
    orphan_owed(thread, watch);
    if (watch->has_timer)
        sampler_timer_delete(watch->timer);
    free(watch->labels);
    *watch = (struct watch){0};
}

static void charge_running(struct thread *thread, struct watch *watch, int64_t elapsed)
{
    thread->wall_debtor = watch->serial;
    thread->wall_owed += elapsed;
    const int64_t cpu_period = sampler.cpu_account.period_ns;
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

static void keep_stack(struct watch *watch, struct stack stack)
{
    watch->sleep.stack = stack;
    if (!samples_may_keep_stack()) {
        end_sleep(watch, &watch->sleep); /* The stack is then read again in every round. */
        status_warn("the stacks of sleeping threads do not fit into `memory`, which makes the "
                    "wall profile cost more");
    }
}

/* Tells whether the thread is the application's. */
static bool update_labels(const struct thread *thread, struct watch *watch)
{
    struct label_set labels;
    watch->labels_version = thread->labels_version;
    thread_labels(thread, &labels);
    if (!label_sets_equal(watch->labels, &labels)) {
        free(watch->labels);
        watch->labels = label_set_clone(&labels);
    }
    char name[THREAD_NAME_SIZE];
    thread_name(thread, name);
    return strncmp(name, "jvmpulse-", strlen("jvmpulse-")) != 0;
}

/* The thread that wakes a sleeper may end its wait long before the sleeper gets a core. */
static void update_sleep_labels(JNIEnv *jni, struct thread *thread, struct watch *watch)
{
    struct label_set labels;
    labels_of_sleeper(&(struct sleeper){jni, thread, sleepers_in_pause(), false}, &labels);
    if (label_sets_equal(watch->sleep.labels, &labels))
        return;
    flush(watch, &watch->sleep);
    free(watch->sleep.labels);
    watch->sleep.labels = label_set_clone(&labels);
}

static void go_on_sleeping(struct sleep *sleep, int64_t elapsed)
{
    sleep->weight += elapsed;
    sleep->count++;
    sleep->rounds++;
}

static void charge_look(const struct round *round, const struct look *look, int64_t rounds)
{
    struct thread *thread = look->thread;
    struct watch *watch = &watches[thread_slot(thread)];
    if (!look->state) {
        watch->owes_since = round->now;
        charge_running(thread, watch, rounds * round->elapsed);
        return;
    }
    /* It may have taken up a task since it was found asleep. */
    if (thread->labels_version != watch->labels_version)
        update_labels(thread, watch);
    struct label_set labels;
    labels_of_sleeper(&(struct sleeper){round->jni, thread, sleepers_in_pause(), look->is_stopped},
                      &labels);
    watch->sleep = (struct sleep){
        .state = look->state,
        .labels = label_set_clone(&labels),
        .cpu = look->cpu,
        .is_provisional = look->is_provisional,
        .is_held = look->is_held,
        .weight = rounds * round->elapsed,
        .count = rounds,
    };
    keep_stack(watch, look->stack);
}

static void finish_looks(struct round *round)
{
    sleepers_read(round->jni, round->looks, round->count, samples_depth());
    for (size_t i = 0; i < round->count; i++)
        charge_look(round, &round->looks[i], round->rounds[i]);
    round->count = 0;
}

/* Finds out what a thread does that has run since the last look, and charges it so many rounds. */
static void look_anew(struct round *round, struct thread *thread, int64_t cpu, int64_t rounds)
{
    if (!update_labels(thread, &watches[thread_slot(thread)]))
        return;
    round->looks[round->count] = (struct look){.thread = thread, .cpu = cpu};
    round->rounds[round->count++] = rounds;
    if (round->count >= sleepers_batch_size())
        finish_looks(round);
}

/* What shows without a system call: new labels, or a CPU sample. */
static bool has_woken(const struct thread *thread, struct watch *watch)
{
    const int64_t paid_before = watch->cpu_paid;
    watch->cpu_paid = sampler_state(thread)->cpu.accounted_cpu_ns;
    return watch->cpu_paid != paid_before || thread->labels_version != watch->labels_version;
}

static void begin_stretch(struct watch *watch, uint32_t longest)
{
    static unsigned seed;
    const uint64_t wanted = watch->sleep.labels ? 0 : watch->sleep.rounds / ROUNDS_PER_SKIP;
    const uint8_t skips = (uint8_t)JP_MIN(wanted, longest - 1);
    struct stretch *stretch = &watch->stretch;
    end_sleep(watch, &stretch->former);
    stretch->rounds = stretch->rounds_left = 1U + skips;
    stretch->look_at = (uint32_t)rand_r(&seed) % stretch->rounds;
}

static void charge(struct round *round, struct thread *thread)
{
    const int64_t elapsed = round->elapsed;
    struct watch *watch = &watches[thread_slot(thread)];
    struct sleep *sleep = &watch->sleep;
    struct stretch *stretch = &watch->stretch;
    if (--stretch->rounds_left != stretch->look_at) {
        go_on_sleeping(stretch->former.state ? &stretch->former : sleep, elapsed);
        return;
    }
    const int64_t cpu = jp_clock_nanos(thread_cpu_clock(thread->tid));
    if (cpu < 0) { /* A native thread has ended without leaving the JVM. */
        end_sleep(watch, sleep);
        return;
    }
    const bool may_differ = sleep->is_provisional || (sleep->is_held && sleepers_in_pause());
    if (sleep->state && !may_differ && cpu == sleep->cpu &&
        thread->labels_version == watch->labels_version) {
        if (sleep->labels)
            update_sleep_labels(round->jni, thread, watch);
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
    look_anew(round, thread, cpu, rounds);
}

/* A sample of a like task is as good as any, and unlike this one it has a stack. */
static void at_task_end(struct thread *thread, JNIEnv *jni, bool is_like_next)
{
    if (is_like_next)
        return;
    struct label_set labels;
    thread_labels(thread, &labels);
    wall_record_unsampled(&labels, atomic_exchange(&thread->wall_owed, 0));
}

void wall_round(JNIEnv *jni, int64_t elapsed, uint32_t longest_stretch, uint32_t stride)
{
    static struct round round;
    static uint32_t number;
    /* One look that stood for many times a long pause would be far off. */
    const bool is_late = elapsed * stride > 2 * round.elapsed;
    round.jni = jni;
    round.now = jp_monotonic_nanos();
    round.elapsed = elapsed * stride;
    number++;

    pool_tasks_at_end(ACCOUNT_WALL, at_task_end);
    memory_guard_check(false);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        struct thread *thread = &thread_registry.slots[i];
        struct watch *watch = &watches[i];
        const uint32_t serial = thread->jni ? thread->serial : 0;
        if (watch->serial && watch->serial != serial)
            forget(thread, watch);
        watch->serial = serial;
        if (!serial || (i + number) % stride != 0)
            continue;
        if (watch->sleep.state && thread->wall_owed &&
            round.now - watch->owes_since > ORPHAN_AFTER_NS)
            orphan_owed(thread, watch);
        if (has_woken(thread, watch) || is_late)
            begin_stretch(watch, 1);
        else if (watch->stretch.rounds_left == 0)
            begin_stretch(watch, longest_stretch);
        charge(&round, thread);
    }
    finish_looks(&round);
    if (!sleepers_in_pause())
        stack_chunks_prepare();
}

void wall_flush(void)
{
    memory_guard_check(false);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        flush(&watches[i], &watches[i].sleep);
        flush(&watches[i], &watches[i].stretch.former);
    }
    wall_orphans_expire(false);
}

void wall_forget(void)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++)
        forget(&thread_registry.slots[i], &watches[i]);
    wall_orphans_expire(true);
}
