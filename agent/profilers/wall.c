/*
 * The wall profile. Once a period the thread jvmpulse-wall makes a round of all Java threads, and
 * charges the time since the last round to what each is doing. It signals no sleeper, whose system
 * call would fail with EINTR. Instead it polls each thread's CPU clock:
 *
 * - If the clock of a sleeper has not moved, the stack that was read before still holds, and only
 *   gathers weight. The weight goes to the table when the sleep or the window ends.
 * - If the thread has run and sleeps again, its stack is read from outside (sleepers.h).
 * - If it is running, the time is added to its `pending_wall_ns`, which its next sample records
 *   (sampler.h). Where CPU samples are too rare for that, the thread gets a one-shot timer.
 *
 * Poll cycles
 * -----------
 * A poll is a system call. So a long sleeper is polled once in N rounds, at a random round, and
 * that observation gets the weight of N. Every other round of the cycle is charged to the known
 * sleep unseen. If the poll finds that the sleep has ended, those rounds are taken back at once:
 *
 *     round of the cycle     1     2     3 (poll)    4      sum
 *     the known sleep       +1    +1    -3          +1       0
 *     what the poll found               +4                   4
 *
 * So each round adds exactly one round's weight to the thread's total, and the split between its
 * stacks is true on average. Both hold for a cycle that is cut short too. A CPU sample, new labels,
 * another request or another depth of stack show without a poll that the thread has woken.
 *
 * Leftovers
 * ---------
 * A sample of a running thread stands for the time before it. So a thread that ends, or sleeps for
 * long, leaves pending time that no sample of its own will record, while a thread's first sample
 * has less than its share of time before it. The two cancel: the leftover time goes to the next
 * first sample of a thread with the same labels. Threads that come and go then get the profile that
 * one thread of a pool would.
 *
 * Requests
 * --------
 * A sleep lies within one request, and keeps its origin. Pending time may go to a sample in the
 * thread's next request. For time on a core that evens out, since samples fall in proportion to it.
 * A wait for a core (cpu_wait.h) does not: it stays with its own request, at the stack where the
 * round found it if that could be read.
 */
#include "arch/memory.h"
#include "hotspot/java_stack.h"
#include "hotspot/stack_chunks.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/cpu_wait.h"
#include "profilers/overhead_limit.h"
#include "profilers/peers.h"
#include "profilers/sampler.h"
#include "profilers/sleepers.h"
#include "profilers/virtual_requests.h"
#include "sampling/pool_tasks.h"
#include "sampling/request_threads.h"
#include "sampling/requests.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <string.h>

#define THREAD_NAME "jvmpulse-wall"
/* CPU samples that come at least this often serve the wall profile too. */
#define SHARED_PERIOD_NS (10 * JP_NANOS_PER_MILLI)
#define LONGEST_THINNED_ROUND_NS (100 * JP_NANOS_PER_MILLI)
#define LEFTOVER_EXPIRY_NS (60 * JP_NANOS_PER_SECOND)

/* A poll cycle grows by one round for every so many rounds that the thread has slept through. */
#define ROUNDS_PER_SKIP 8
#define LONGEST_CYCLE 8
/* What a window has reported cannot be taken back, so cycles must be short beside a window. */
#define CYCLES_PER_WINDOW 12

/* A time in which a thread has not run, and so has one stack. */
struct sleep {
    const char *state;        /* NULL if there is no sleep. */
    struct label_set *labels; /* What it waits for, or NULL. They are read again in every round. */
    char *peer;               /* Or NULL. */
    struct origin origin;
    uintptr_t place; /* sleeper_place() */
    int64_t cpu;
    bool is_provisional; /* It may change although the thread does not run, as a pause ends. */
    bool is_held;        /* It waits for the JVM, so a pause that begins later would stop it. */
    uint64_t rounds;
    struct stack stack;
    /* Not yet in the table. They are negative while a cycle has taken back more than they held. */
    int64_t weight;
    int64_t count;
};

struct poll_cycle {
    uint32_t rounds;
    uint32_t rounds_left;
    uint32_t poll_at;    /* A value of `rounds_left`. */
    struct sleep former; /* The known sleep, once the poll has found it ended. */
};

/* What the rounds know about the thread in one slot of the registry. */
struct watch {
    uint32_t serial; /* The thread's; 0 if the slot is not watched. */
    uint32_t labels_version;
    int64_t accounted_cpu_ns; /* The thread's in the last round. Each CPU sample changes it. */
    struct sleep sleep;
    struct poll_cycle cycle;
    struct label_set *labels; /* The thread's. */
    bool has_timer;
    int timer;
    int timer_signal;
    int64_t last_seen_running;
    struct origin running_origin; /* Where that was. */
    struct stack running_stack;   /* Empty unless it was waiting for a core outside Java code. */
};

struct round {
    JNIEnv *jni;
    int64_t now;
    int64_t elapsed;
    /* There are calls that a thread's own request does not show: timed ones, or a carrier's. */
    bool compares_places;
    /* Threads that have run since their last poll, and for how many rounds each poll stands. */
    struct observation observations[OBSERVATIONS_MAX];
    int64_t rounds[OBSERVATIONS_MAX];
    size_t count;
};

/* Guards all that follows. No thread of the application takes it while sampling goes on. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t period_changed;
static int64_t period;
static int64_t interval;
static int64_t last_round;
static _Atomic int64_t last_round_cpu;
static struct watch watches[THREADS_MAX];

/* For each of `wall_leftovers`: its labels, and since when it has waited for a sample. */
static struct {
    struct label_set labels;
    int64_t waits_since;
} leftover_origins[WALL_LEFTOVERS];

/* Leftovers. */

/* `sample` has a marker, and perhaps a stack and an origin. */
static void record_runnable(struct sample sample, const struct label_set *labels, int64_t nanos)
{
    if (nanos <= 0)
        return;
    struct label_set running = {0};
    label_set_add_all(&running, labels);
    label_set_add(&running, &state_label, "RUNNABLE");
    sample.labels = &running;
    sample.weight = nanos;
    sample.count = 1;
    sample_record(JP_KIND_WALL, &sample);
}

static void record_unsampled(const struct label_set *labels, int64_t nanos)
{
    record_runnable((struct sample){.marker = "[unsampled]"}, labels, nanos);
}

/* The index of the leftover with this key, or else of an empty one, or else -1. */
static int find_leftover(uint64_t key)
{
    int empty = -1;
    for (int i = 0; i < WALL_LEFTOVERS; i++) {
        if (wall_leftovers[i].key == key)
            return i;
        if (empty < 0 && wall_leftovers[i].nanos == 0)
            empty = i;
    }
    return empty;
}

/* Time that finds no room in the table is recorded as [unsampled]. */
static void add_leftover(const struct label_set *labels, int64_t nanos)
{
    if (nanos == 0)
        return;
    const uint64_t key = wall_leftover_key(labels);
    /* A label besides `thread` names a piece of work, which no later thread will take up. */
    const int index = label_set_count(labels) > 1 ? -1 : find_leftover(key);
    if (index < 0) {
        record_unsampled(labels, nanos);
        return;
    }
    wall_leftovers[index].key = key;
    if (atomic_fetch_add(&wall_leftovers[index].nanos, nanos) == 0) {
        leftover_origins[index].labels.size = 0;
        label_set_add_all(&leftover_origins[index].labels, labels);
        leftover_origins[index].waits_since = jp_monotonic_nanos();
    }
}

/* Records as [unsampled] the time that no sample has taken for a minute, or all of it. */
static void expire_leftovers(bool all)
{
    const int64_t now = jp_monotonic_nanos();
    for (int i = 0; i < WALL_LEFTOVERS; i++)
        if (wall_leftovers[i].nanos &&
            (all || now - leftover_origins[i].waits_since > LEFTOVER_EXPIRY_NS))
            record_unsampled(&leftover_origins[i].labels,
                             atomic_exchange(&wall_leftovers[i].nanos, 0));
}

/* One round. */

static void flush(const struct watch *watch, struct sleep *sleep)
{
    if (sleep->weight <= 0)
        return;
    struct label_set labels = {0};
    label_set_add_all(&labels, watch->labels);
    label_set_add(&labels, &state_label, sleep->state);
    label_set_add_all(&labels, sleep->labels);
    if (sleep->peer)
        label_set_add(&labels, &peer_label, sleep->peer);
    const struct sample sample = {.stack = sleep->stack,
                                  .marker = "[table_full]",
                                  .labels = &labels,
                                  .origin = sleep->origin,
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
    free(sleep->peer);
    *sleep = (struct sleep){0};
}

/* If the thread has left the request of its pending time, records that request's wait for a core.
 */
static void settle_past_request(struct thread *thread, struct watch *watch)
{
    struct sampled_thread *state = sampler_state(thread);
    if (!state->pending_wall_ns && !state->past_wait_ns) {
        if (watch->running_stack.depth)
            java_stack_free(&watch->running_stack);
        return;
    }
    const uint64_t request = watch->running_origin.request;
    if (state->pending_wall_request == request && thread->serial == watch->serial &&
        request_of_thread(origin_java_id(thread)).request != request) {
        state->pending_wall_request = WALL_WAIT_SETTLED;
        const int64_t pending = atomic_exchange(&state->pending_wall_ns, 0);
        const int64_t wait = cpu_wait_within(thread, pending);
        state->pending_wall_ns += pending - wait;
        state->past_wait_ns += wait;
    }
    const struct sample sample = {
        .stack = watch->running_stack, .marker = CPU_WAIT, .origin = watch->running_origin};
    record_runnable(sample, watch->labels, atomic_exchange(&state->past_wait_ns, 0));
}

static void leave_pending(struct thread *thread, struct watch *watch)
{
    settle_past_request(thread, watch);
    add_leftover(watch->labels, atomic_exchange(&sampler_state(thread)->pending_wall_ns, 0));
}

static void forget(struct thread *thread, struct watch *watch)
{
    end_sleep(watch, &watch->sleep);
    end_sleep(watch, &watch->cycle.former);
    leave_pending(thread, watch);
    java_stack_free(&watch->running_stack);
    if (watch->has_timer)
        sampler_timer_delete(watch->timer);
    free(watch->labels);
    *watch = (struct watch){0};
}

static void charge_running(struct thread *thread, struct watch *watch, int64_t elapsed)
{
    sampler_state(thread)->pending_wall_request = watch->running_origin.request;
    sampler_state(thread)->pending_wall_serial = watch->serial;
    sampler_state(thread)->pending_wall_ns += elapsed;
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

static void charge_observation(const struct round *round, const struct observation *observation,
                               int64_t rounds)
{
    struct thread *thread = observation->thread;
    struct watch *watch = &watches[thread_slot(thread)];
    if (!observation->state) {
        watch->last_seen_running = round->now;
        watch->running_origin = observation->origin;
        java_stack_free(&watch->running_stack);
        watch->running_stack = observation->stack;
        charge_running(thread, watch, rounds * round->elapsed);
        return;
    }
    /* It may have taken up a task since it was found asleep. */
    if (thread->labels_version != watch->labels_version)
        update_labels(thread, watch);
    struct label_set labels;
    labels_of_sleeper(
        &(struct sleeper){round->jni, thread, sleepers_in_pause(), observation->is_stopped},
        &labels);
    watch->sleep = (struct sleep){
        .state = observation->state,
        .labels = label_set_clone(&labels),
        .peer = observation->peer[0] ? strdup(observation->peer) : NULL,
        .origin = observation->origin,
        .place = sleeper_place(thread),
        .cpu = observation->cpu,
        .is_provisional = observation->is_provisional,
        .is_held = observation->is_held,
        .weight = rounds * round->elapsed,
        .count = rounds,
    };
    keep_stack(watch, observation->stack);
}

static void finish_observations(struct round *round)
{
    sleepers_read(round->jni, round->observations, round->count, samples_depth());
    for (size_t i = 0; i < round->count; i++)
        charge_observation(round, &round->observations[i], round->rounds[i]);
    round->count = 0;
}

/* For a thread that has run since its last poll: finds what it does now, and charges that. */
static void observe(struct round *round, struct thread *thread, int64_t cpu, int64_t rounds)
{
    if (!update_labels(thread, &watches[thread_slot(thread)]))
        return;
    round->observations[round->count] =
        (struct observation){.thread = thread, .cpu = cpu, .origin = origin_of(thread)};
    round->rounds[round->count++] = rounds;
    if (round->count >= sleepers_batch_size())
        finish_observations(round);
}

/* One call must not get a whole cycle's weight, or none. Where there are no calls, it evens out. */
static bool may_be_in_another_call(const struct round *round, const struct thread *thread,
                                   const struct sleep *sleep)
{
    if (!sleep->state)
        return false;
    const int64_t java_id = sleep->origin.java_id ? sleep->origin.java_id : thread->java_id;
    return (requests_seen && request_of_thread(java_id).request != sleep->origin.request) ||
           (round->compares_places && sleeper_place(thread) != sleep->place);
}

/* Tells without a system call whether the thread has woken. */
static bool has_woken(const struct round *round, const struct thread *thread, struct watch *watch)
{
    const int64_t before = watch->accounted_cpu_ns;
    watch->accounted_cpu_ns = sampler_state(thread)->cpu.accounted_cpu_ns;
    return watch->accounted_cpu_ns != before || thread->labels_version != watch->labels_version ||
           may_be_in_another_call(round, thread, &watch->sleep);
}

static void begin_cycle(struct watch *watch, uint32_t longest)
{
    static unsigned seed;
    const uint64_t wanted = watch->sleep.labels ? 0 : watch->sleep.rounds / ROUNDS_PER_SKIP;
    const uint8_t skips = (uint8_t)JP_MIN(wanted, longest - 1);
    struct poll_cycle *cycle = &watch->cycle;
    end_sleep(watch, &cycle->former);
    cycle->rounds = cycle->rounds_left = 1U + skips;
    cycle->poll_at = (uint32_t)rand_r(&seed) % cycle->rounds;
}

static void charge(struct round *round, struct thread *thread)
{
    const int64_t elapsed = round->elapsed;
    struct watch *watch = &watches[thread_slot(thread)];
    struct sleep *sleep = &watch->sleep;
    struct poll_cycle *cycle = &watch->cycle;
    if (--cycle->rounds_left != cycle->poll_at) {
        go_on_sleeping(cycle->former.state ? &cycle->former : sleep, elapsed);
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
    const int64_t rounds = cycle->rounds;
    if (rounds == 1) {
        end_sleep(watch, sleep);
    } else {
        cycle->former = *sleep;
        cycle->former.weight -= (rounds - 1) * elapsed;
        cycle->former.count -= rounds - 1;
        *sleep = (struct sleep){0};
    }
    observe(round, thread, cpu, rounds);
}

/*
 * Pending time must not go to a task with other labels, so it is recorded without a stack. If the
 * next task is of the same sort, its first sample is the better place, since it has a stack.
 */
static void at_task_end(struct thread *thread, JNIEnv *jni, bool is_like_next)
{
    if (is_like_next)
        return;
    struct label_set labels;
    thread_labels(thread, &labels);
    record_unsampled(&labels, atomic_exchange(&sampler_state(thread)->pending_wall_ns, 0));
}

/*
 * Charges `elapsed` nanoseconds to what each thread is doing. A round deals with one thread in
 * `stride`, in rotation, and charges it that many times as much. `longest_cycle` is at least 1.
 */
static void charge_threads(JNIEnv *jni, int64_t elapsed, uint32_t longest_cycle, uint32_t stride)
{
    static struct round round;
    static uint32_t number;
    /* A late round ends all cycles, or one poll would multiply the delay by its cycle's length. */
    const bool is_late = elapsed * stride > 2 * round.elapsed;
    round.jni = jni;
    round.now = jp_monotonic_nanos();
    round.elapsed = elapsed * stride;
    round.compares_places = sampled_calls.times_methods || request_thread_next(0) >= 0;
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
        settle_past_request(thread, watch);
        if (watch->sleep.state && sampler_state(thread)->pending_wall_ns &&
            round.now - watch->last_seen_running > WALL_LEFTOVER_AFTER_NS)
            leave_pending(thread, watch);
        if (has_woken(&round, thread, watch) || is_late)
            begin_cycle(watch, 1);
        else if (watch->cycle.rounds_left == 0)
            begin_cycle(watch, longest_cycle);
        charge(&round, thread);
    }
    finish_observations(&round);
    virtual_requests_charge(jni, elapsed, stride);
    if (!sleepers_in_pause())
        stack_chunks_prepare();
}

/* Moves the time that sleeping threads have gathered to the table. */
static void flush_all(void)
{
    memory_guard_check(false);
    for (uint32_t i = 0; i < thread_registry.slots_used; i++) {
        settle_past_request(&thread_registry.slots[i], &watches[i]);
        flush(&watches[i], &watches[i].sleep);
        flush(&watches[i], &watches[i].cycle.former);
    }
    expire_leftovers(false);
}

/* Flushes, and frees all stacks and timers. */
static void forget_all(void)
{
    for (uint32_t i = 0; i < thread_registry.slots_used; i++)
        forget(&thread_registry.slots[i], &watches[i]);
    expire_leftovers(true);
}

/* The thread that makes the rounds. */

/* How often each thread is charged. */
static int64_t thinned_period(void)
{
    return period * overhead_limit_factor(JP_KIND_WALL);
}

/*
 * Rare rounds would put the same error on every thread that starts or ends between two of them. So
 * thinning lengthens the round period only up to a point. Beyond it, each round deals with only one
 * thread in this many.
 */
static uint32_t current_stride(void)
{
    uint32_t threads = 1;
    for (int64_t round = thinned_period(); round > JP_MAX(period, LONGEST_THINNED_ROUND_NS);
         round /= 2)
        threads *= 2;
    return threads;
}

static int64_t round_period(void)
{
    return thinned_period() / current_stride();
}

static uint32_t current_longest_cycle(void)
{
    const int64_t rounds = interval / thinned_period() / CYCLES_PER_WINDOW;
    return (uint32_t)JP_MAX(JP_MIN(rounds, LONGEST_CYCLE), 1);
}

/*
 * The overhead limit is checked once a second, and would mistake a second without a round for spare
 * room. So the cost of rare rounds is spread evenly over the seconds between them.
 */
static bool rounds_are_rare(void)
{
    return round_period() > JP_NANOS_PER_SECOND;
}

static void charge_part_of_round(void)
{
    if (rounds_are_rare())
        overhead_limit_charge(JP_KIND_WALL,
                              last_round_cpu * 1000 / (round_period() / JP_NANOS_PER_MILLI));
}

/*
 * Rounds come a little early or late at random, so as not to keep step with the application. The
 * wait after a round lasts at least as long as the round did, so that the drain can get the lock.
 */
static int64_t next_round(unsigned *seed)
{
    const double factor = 0.8 + 0.4 * rand_r(seed) / RAND_MAX;
    const int64_t now = jp_monotonic_nanos();
    return JP_MAX(last_round + (int64_t)(factor * (double)round_period()),
                  now + (now - last_round));
}

/* The weight is the time that really passed, however late this round is. */
static void take_round(JNIEnv *jni)
{
    const int64_t now = jp_monotonic_nanos();
    charge_threads(jni, now - last_round, current_longest_cycle(), current_stride());
    last_round = now;
}

/* Called with the lock, and returns with it once sampling has stopped. */
static void take_rounds(JNIEnv *jni)
{
    unsigned seed = (unsigned)jp_monotonic_nanos();
    int64_t cpu_before = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    while (period) {
        if (!wait_until(&period_changed, &lock, next_round(&seed)) && period) {
            take_round(jni);
            const int64_t cpu = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
            last_round_cpu = cpu - cpu_before;
            if (!rounds_are_rare())
                overhead_limit_charge(JP_KIND_WALL, last_round_cpu);
            cpu_before = cpu;
        }
    }
}

/* Attached only while it samples: an exiting JVM waits 300 ms for a thread in native code. */
static void run(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (period == 0)
            pthread_cond_wait(&period_changed, &lock);
        pthread_mutex_unlock(&lock);

        JNIEnv *jni = jvm_join(THREAD_NAME);
        if (!jni) {
            status_off("wall", "its thread could not join the JVM");
            return;
        }
        pthread_mutex_lock(&lock);
        take_rounds(jni);
        pthread_mutex_unlock(&lock);
        (*jvm_vm())->DetachCurrentThread(jvm_vm());
    }
}

static bool start_thread(void)
{
    static bool started;
    if (started)
        return true;
    wait_init(&period_changed);
    pthread_t thread;
    started = cost_start_thread(THREAD_NAME, run, NULL, &thread) == 0;
    if (!started)
        status_off("wall", "its thread could not be started");
    return started;
}

static void stop(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    if (period) {
        take_round(jni);
        forget_all();
        period = 0;
        pthread_cond_signal(&period_changed);
    }
    pthread_mutex_unlock(&lock);
}

static void start(JNIEnv *jni, const struct options *options)
{
    stop(jni);
    if (options->wall_ns == 0 || !samples_start(JP_KIND_WALL, options, options->wall_ns) ||
        !sampler_start(jni, "wall") || !start_thread())
        return;
    pthread_mutex_lock(&lock);
    peers_enable(options->peers);
    period = options->wall_ns;
    interval = options->interval_ns;
    last_round = jp_monotonic_nanos();
    pthread_cond_signal(&period_changed);
    pthread_mutex_unlock(&lock);
}

static void drain(JNIEnv *jni, const struct window *window, struct record_sink *sink)
{
    /* A round may be stuck in the JVM. What the sleepers have gathered then stays behind. */
    bool sampling = false;
    if (jni ? pthread_mutex_lock(&lock) == 0 : wait_briefly_for(&lock)) {
        flush_all();
        sampling = period != 0;
        pthread_mutex_unlock(&lock);
    }
    if (sampling && jni)
        virtual_requests_report(jni);
    samples_drain(JP_KIND_WALL, jni, window, sink);
}

const struct profiler wall_profiler = {
    .name = "wall",
    .enters_jvm = true,
    .start = start,
    .drain = drain,
    .tick = charge_part_of_round,
    .stop = stop,
};
