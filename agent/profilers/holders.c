/*
 * The holder profile. Waits are timed exactly, and add up by place (sampling/lock_waits.h). Only
 * the question whom to charge is sampled, so the totals equal those of the lock profile.
 *
 * While threads wait, jvmpulse-holder takes *looks* at random moments. A look draws one waiter of
 * each place, finds who holds its lock, and charges that thread with the place's pending time:
 *
 * - A holder that does not run has its stack read from outside.
 * - The time of a running one is set aside until a sample fills its trap (running_holders.h).
 * - A pool's time is divided among the borrowers of its connections (sampling/loans.h).
 *
 * The time after a wait's last look goes to the holders of that look.
 */
#include "profilers/holders.h"

#include "arch/memory.h"
#include "hotspot/java_thread.h"
#include "hotspot/unmounted.h"
#include "hotspot/walker.h"
#include "jvm/jvm.h"
#include "jvmpulse/clock.h"
#include "profilers/lock_owners.h"
#include "profilers/overhead_limit.h"
#include "profilers/running_holders.h"
#include "profilers/sampler.h"
#include "sampling/loans.h"
#include "support/cost.h"
#include "support/status.h"
#include "support/wait.h"

#include <string.h>
#include <sys/prctl.h>

#define THREAD_NAME "jvmpulse-holder"
#define LOCAL_REFERENCES 64

/*
 * Rare contention is looked at closely, and steady contention cheaply. Each look adds to a debt
 * that time pays off, and the mean gap between looks grows with the debt. So the gap settles at the
 * debt of one look, which is a multiple of its CPU time.
 */
#define DEBT_PER_CPU 400
#define LEAST_DEBT_NS (20 * JP_NANOS_PER_MILLI)
#define MOST_DEBT_NS (25 * JP_NANOS_PER_SECOND)
#define SHORTEST_GAP_NS JP_NANOS_PER_MILLI
/* While no new wait begins, the gap also grows to this part of the latest one's length. */
#define LOOKS_PER_WAIT 32
#define LONGEST_GAP_NS (100 * JP_NANOS_PER_MILLI)

/*
 * A look that has had to wait for a core tends to get the one that a holder gives up as it lets go.
 * So a late look that finds the lock between holders is passed over, up to this often in a row.
 */
#define LATE_NS 200000
#define MOST_PASSED_OVER 2

/* The connections of a larger pool take turns. */
#define HOLDERS_PER_LOOK 16

/* A handle of JNI is the address of a slot, with tags in these bits. */
#define HANDLE_TAGS ((uintptr_t)3)

/* What the looks of this window know of one place. */
struct account {
    struct sighting latest[HOLDERS_PER_LOOK]; /* Of any look that charged it at once. */
    struct sighting latest_running;
    int64_t running_ns; /* Set aside for the trap. */
    struct thread *holder;
    struct holder_trap *trap;
    jobject synchronizer; /* A global reference, for the trap. */
    pid_t timer_tid;
    int timer_signal;
    uint32_t latest_count;
    uint32_t turn;
    uint32_t passed_over;
    bool was_waited_at; /* In the last look. */
    bool was_running;   /* The holder, in the last look that found one. */
};

/* Guards all that follows. No thread of the application takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t switched;
static bool is_on;
static bool was_on; /* At some time in this window. */
static bool may_signal;
static bool look_is_late;
static struct account accounts[WAIT_PLACES];
static struct frame frames[STACK_MAX_DEPTH + 1];

static void record(const struct wait_place *place, const struct sighting *holder, int64_t nanos)
{
    if (nanos <= 0)
        return;
    const struct sample sample = {.stack = holder->stack,
                                  .marker = holder->marker ? holder->marker : "[unsampled]",
                                  .leaf_class = place->signature,
                                  .labels = holder->labels,
                                  .origin = holder->origin,
                                  .weight = nanos,
                                  .count = 1};
    sample_record(JP_KIND_HOLDER, &sample);
}

/* All of a sighting but its stack. */
static struct sighting sighting_of(const struct thread *thread)
{
    struct label_set labels;
    thread_labels(thread, &labels);
    return (struct sighting){.labels = label_set_clone(&labels), .origin = origin_of(thread)};
}

/* Running holders. */

static void delete_timer(struct account *account)
{
    const int timer = atomic_exchange(&account->trap->timer, 0);
    if (timer)
        sampler_timer_delete(timer - 1);
    account->timer_tid = 0;
}

static void empty_trap(const struct wait_place *place, struct account *account)
{
    struct holder_trap *trap = account->trap;
    if (!trap || trap->state != TRAP_FULL)
        return;
    sighting_replace(&account->latest_running,
                     (struct sighting){java_stack_copy(trap->stack), NULL,
                                       label_set_clone(&trap->labels), trap->origin});
    trap->state = TRAP_IDLE;
    record(place, &account->latest_running, account->running_ns);
    account->running_ns = 0;
}

/* False if a handler has the trap, or has just filled it. */
static bool unset_trap(JNIEnv *jni, struct account *account)
{
    enum trap_state state = TRAP_SET;
    if (!atomic_compare_exchange_strong(&account->trap->state, &state, TRAP_IDLE) &&
        state != TRAP_IDLE)
        return false;
    if (account->synchronizer)
        (*jni)->DeleteGlobalRef(jni, account->synchronizer);
    account->synchronizer = NULL;
    return true;
}

static struct holder_trap *take_trap(void)
{
    static struct frame stacks[HOLDER_TRAPS][STACK_MAX_DEPTH + 1];
    if (holder_traps_in_use == UINT32_MAX)
        return NULL;
    const int index = __builtin_ctz(~holder_traps_in_use);
    holder_traps[index].stack.frames = stacks[index];
    holder_traps_in_use |= 1U << index;
    return &holder_traps[index];
}

static void return_trap(JNIEnv *jni, struct account *account)
{
    if (!account->trap)
        return;
    delete_timer(account);
    if (!unset_trap(jni, account))
        return;
    holder_traps_in_use &= ~(1U << (account->trap - holder_traps));
    account->trap = NULL;
}

/* The timer fires at the next tick of the kernel that finds the holder running. */
static void hasten_sample(struct account *account, pid_t tid)
{
    if (account->timer_tid != tid || account->timer_signal != sampler.signal) {
        delete_timer(account);
        account->timer_signal = sampler.signal;
        const int timer = sampler_timer_create(tid);
        if (timer < 0)
            return;
        account->trap->timer = timer + 1;
        account->timer_tid = tid;
    }
    sampler_timer_set(account->trap->timer - 1, 0, 1, 0);
}

static void set_trap(JNIEnv *jni, const struct wait_place *place, struct account *account,
                     struct lock awaited)
{
    if (!account->trap && may_signal)
        account->trap = take_trap();
    struct holder_trap *trap = account->trap;
    if (!trap || !unset_trap(jni, account))
        return;
    if (awaited.synchronizer)
        account->synchronizer = (*jni)->NewGlobalRef(jni, awaited.synchronizer);
    trap->place = place;
    trap->monitor = awaited.monitor;
    trap->root = (uintptr_t)account->synchronizer & ~HANDLE_TAGS;
    trap->owner_offset = lock_owner_offset();
    trap->state = TRAP_SET;
    hasten_sample(account, account->holder->tid);
}

/* One look. */

/* The stack counts if the thread still holds the lock, and its CPU clock has not moved. */
static bool read_sleeper(JNIEnv *jni, struct lock awaited, struct owner owner, struct sighting *out)
{
    JNIEnv *its_jni = owner.thread->jni;
    const clockid_t clock = thread_cpu_clock(owner.thread->tid);
    const int64_t cpu = jp_clock_nanos(clock);
    if (!its_jni || java_thread_in_java(java_thread_of(its_jni)))
        return false;
    const uint32_t depth = samples_depth();
    struct stack stack = {frames, 0};
    *out = sighting_of(owner.thread);
    walker_walk_anchor(its_jni, false, &stack, depth + 1);
    stack_truncate(&stack, depth);
    out->stack = java_stack_copy(stack);
    return owners_are_same(jni, owner, lock_owner(jni, awaited, owner.thread)) &&
           owner.thread->jni == its_jni && jp_clock_nanos(clock) == cpu;
}

/* A thread that has ended still has its name. */
static struct sighting sighting_of_marker(JNIEnv *jni, struct owner owner)
{
    struct label_set labels = {0};
    if (owner.java) {
        char name[THREAD_NAME_SIZE];
        owner_name(jni, owner, name);
        labels_of_thread_name(name, &labels);
    }
    return (struct sighting){.marker = owner.marker, .labels = label_set_clone(&labels)};
}

/* None if the thread has moved on meanwhile. */
static struct sighting read_unmounted(JNIEnv *jni, struct lock awaited, struct owner owner)
{
    static struct unmounted unmounted;
    if (unmounted_prepare(jni) != 0)
        return (struct sighting){.marker = UNKNOWN_HOLDER};
    const struct origin origin = origin_of_java_id(owner_java_id(jni, owner));
    const uint32_t depth = samples_depth();
    struct stack stack = {frames, 0};
    if (!unmounted_read(jni, owner.java, &unmounted, &stack, depth + 1) ||
        !owners_are_same(jni, owner, lock_owner(jni, awaited, NULL)))
        return (struct sighting){0};
    stack_truncate(&stack, depth);
    struct label_set labels = {0};
    label_set_add(&labels, &thread_label, "[unmounted]");
    return (struct sighting){java_stack_copy(stack), NULL, label_set_clone(&labels), origin};
}

static void forget_latest(struct account *account)
{
    while (account->latest_count > 0)
        sighting_replace(&account->latest[--account->latest_count], (struct sighting){0});
}

static void charge_latest(struct wait_place *place, struct account *account)
{
    int64_t nanos = atomic_exchange(&place->pending_ns, 0);
    if (account->was_running) {
        account->running_ns += nanos;
    } else if (place->kind == WAIT_FOR_SHARED_LOCK) {
        record(place, &(struct sighting){.marker = SHARED_LOCK}, nanos);
    } else {
        for (uint32_t left = JP_MAX(account->latest_count, 1); left > 0; left--) {
            const int64_t share = nanos / left;
            record(place, &account->latest[left - 1], share);
            nanos -= share;
        }
    }
}

/* Takes over the sighting. Without one, the time stays pending. */
static void charge(struct wait_place *place, struct account *account, struct sighting holder)
{
    if (!sighting_exists(&holder)) {
        sighting_replace(&holder, (struct sighting){0});
        return;
    }
    forget_latest(account);
    account->latest[account->latest_count++] = holder;
    account->was_running = false;
    charge_latest(place, account);
}

static void charge_thread(JNIEnv *jni, struct wait_place *place, struct account *account,
                          struct lock awaited, struct owner owner)
{
    struct sighting asleep = {0};
    account->holder = owner.thread;
    if (read_sleeper(jni, awaited, owner, &asleep) && sighting_exists(&asleep)) {
        charge(place, account, asleep);
        return;
    }
    sighting_replace(&asleep, (struct sighting){0});
    account->running_ns += atomic_exchange(&place->pending_ns, 0);
    account->was_running = true;
    set_trap(jni, place, account, awaited);
}

/* It has got the monitor, but has not yet returned from its wait. */
static bool is_still_entering(JNIEnv *jni, struct owner owner, uintptr_t monitor)
{
    const struct waiter waiter = waiter_with_id(owner_java_id(jni, owner));
    return waiter.since && waiter.awaited.id == monitor;
}

static void look_at_lock(JNIEnv *jni, struct wait_place *place, struct account *account,
                         const struct waiter *waiter)
{
    struct lock awaited = {.monitor = waiter->awaited.id};
    if (place->kind == WAIT_FOR_OWNED_LOCK)
        awaited = lock_parked_on(jni, waiter_thread(jni, waiter));
    struct owner owner = lock_owner(jni, awaited, account->holder);
    if (!waiter_still_waits(waiter))
        return;
    if (awaited.monitor && !owner.marker && is_still_entering(jni, owner, awaited.monitor))
        owner = (struct owner){.marker = BETWEEN_HOLDERS};

    if (look_is_late && owner.marker && strcmp(owner.marker, BETWEEN_HOLDERS) == 0 &&
        account->passed_over++ < MOST_PASSED_OVER)
        return;
    account->passed_over = 0;

    if (owner.marker)
        charge(place, account, sighting_of_marker(jni, owner));
    else if (owner.thread)
        charge_thread(jni, place, account, awaited, owner);
    else
        charge(place, account, read_unmounted(jni, awaited, owner));
}

static void look_at_pool(struct wait_place *place, struct account *account, struct awaited pool)
{
    forget_latest(account);
    do {
        struct sighting borrower = loan_at((uint32_t)pool.id, pool.connections, account->turn++);
        if (!sighting_exists(&borrower))
            borrower.marker = UNKNOWN_HOLDER;
        account->latest[account->latest_count++] = borrower;
    } while (account->latest_count < JP_MIN(pool.connections, HOLDERS_PER_LOOK));
    charge_latest(place, account);
}

static bool has_fresh_holder(const struct account *account)
{
    return account->was_waited_at && (account->was_running || account->latest_count > 0);
}

/*
 * A new wait often begins just as a lock changes hands, and it ends the quiet time. So that time
 * goes to the holders of the last look, and not to those of the next.
 */
static void charge_quiet_time(void)
{
    int drawn[WAIT_PLACES];
    lock_waits_draw(drawn);
    for (uint32_t i = 1; i < wait_places_used; i++)
        if (has_fresh_holder(&accounts[i]))
            charge_latest(&wait_places[i], &accounts[i]);
}

static void look_at_place(JNIEnv *jni, struct wait_place *place, struct account *account, int entry)
{
    const struct waiter waiter = entry < 0 ? (struct waiter){0} : waiter_at(entry);
    const bool is_waited_at = waiter.since && waiter.place == place;
    empty_trap(place, account);
    if (!is_waited_at) {
        if (has_fresh_holder(account))
            charge_latest(place, account);
    } else if (place->kind == WAIT_FOR_POOL) {
        look_at_pool(place, account, waiter.awaited);
    } else if ((*jni)->PushLocalFrame(jni, LOCAL_REFERENCES) == JNI_OK) {
        look_at_lock(jni, place, account, &waiter);
        (*jni)->PopLocalFrame(jni, NULL);
    } else {
        jvm_clear_exception(jni);
    }
    account->was_waited_at = is_waited_at;
}

/* Returns the start of the latest wait under way, or 0. */
static int64_t look(JNIEnv *jni)
{
    int drawn[WAIT_PLACES];
    const int64_t latest = lock_waits_draw(drawn);
    if (latest)
        memory_guard_check(false);
    for (uint32_t i = 1; walker.uses_tables && i < wait_places_used; i++)
        look_at_place(jni, &wait_places[i], &accounts[i], drawn[i]);
    return latest;
}

/* Charges all the time that is left, and forgets the holders that were seen. */
static void settle(JNIEnv *jni)
{
    look_is_late = false;
    look(jni);
    for (uint32_t i = 0; i < wait_places_used; i++) {
        struct wait_place *place = &wait_places[i];
        struct account *account = &accounts[i];
        if (place->pending_ns)
            charge_latest(place, account);
        empty_trap(place, account);
        return_trap(jni, account);
        record(place, &account->latest_running, account->running_ns);
        account->running_ns = 0;
        account->was_running = false;
        forget_latest(account);
        sighting_replace(&account->latest_running, (struct sighting){0});
    }
}

/* The thread that looks. */

/* At random, so that a wait is hit in proportion to its length. */
static int64_t next_look(int64_t paid_at, unsigned *seed)
{
    const int64_t now = jp_monotonic_nanos();
    const double share = (double)JP_MAX(paid_at - now, 0) / MOST_DEBT_NS;
    const double mean = (SHORTEST_GAP_NS + share * share * LONGEST_GAP_NS) *
                        (double)overhead_limit_factor(JP_KIND_HOLDER);
    return now + (int64_t)(2 * mean * rand_r(seed) / RAND_MAX);
}

/* Returns when the debt will be paid off. */
static int64_t add_debt(int64_t paid_at, int64_t cpu_ns)
{
    const int64_t now = jp_monotonic_nanos();
    return JP_MIN(JP_MAX(paid_at, now) + JP_MAX(cpu_ns * DEBT_PER_CPU, LEAST_DEBT_NS),
                  now + MOST_DEBT_NS);
}

/* `latest` is from look(). Tells whether it has slept while threads waited. */
static bool await_news(int64_t latest)
{
    const int64_t now = jp_monotonic_nanos();
    const int64_t gap = JP_MIN((now - latest) / LOOKS_PER_WAIT, LONGEST_GAP_NS);
    if (latest && gap <= SHORTEST_GAP_NS)
        return false;
    lock_waits_await(latest ? gap * overhead_limit_factor(JP_KIND_HOLDER) : -1);
    return latest && jp_monotonic_nanos() - now > SHORTEST_GAP_NS;
}

static void take_looks(JNIEnv *jni)
{
    unsigned seed = (unsigned)jp_monotonic_nanos();
    int64_t paid_at = 0;
    int64_t cpu_before = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
    pthread_mutex_lock(&lock);
    while (is_on) {
        const int64_t due = next_look(paid_at, &seed);
        if (wait_until(&switched, &lock, due) || !is_on)
            continue;
        look_is_late = jp_monotonic_nanos() - due > LATE_NS;
        lock_waits_expect();
        const int64_t latest = look(jni);
        pthread_mutex_unlock(&lock);
        const int64_t cpu = jp_clock_nanos(CLOCK_THREAD_CPUTIME_ID);
        overhead_limit_charge(JP_KIND_HOLDER, cpu - cpu_before);
        paid_at = add_debt(paid_at, cpu - cpu_before);
        cpu_before = cpu;
        const bool was_quiet = await_news(latest);
        pthread_mutex_lock(&lock);
        if (was_quiet && is_on) {
            memory_guard_check(false);
            charge_quiet_time();
        }
    }
    pthread_mutex_unlock(&lock);
}

/* Attached only while it is on: an exiting JVM waits 300 ms for a thread in native code. */
static void run(void *unused)
{
    /* Or the kernel would wake it together with a holder whose sleep ends. */
    prctl(PR_SET_TIMERSLACK, 1);
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!is_on)
            pthread_cond_wait(&switched, &lock);
        pthread_mutex_unlock(&lock);

        JNIEnv *jni = jvm_join(THREAD_NAME);
        if (!jni) {
            status_off("holder", "its thread could not join the JVM");
            return;
        }
        take_looks(jni);
        (*jvm_vm())->DetachCurrentThread(jvm_vm());
    }
}

void holders_stop(void)
{
    pthread_mutex_lock(&lock);
    if (is_on) {
        is_on = false;
        pthread_cond_signal(&switched);
    }
    pthread_mutex_unlock(&lock);
    lock_waits_wake();
}

/* Time that was waited while no holders were sought belongs to no window of this profile. */
static void discard_pending(void)
{
    int drawn[WAIT_PLACES];
    lock_waits_draw(drawn);
    for (uint32_t i = 0; i < wait_places_used; i++)
        wait_places[i].pending_ns = 0;
}

void holders_start(JNIEnv *jni, const struct options *options, const char *obstacle)
{
    static bool has_thread;
    pthread_t thread;
    status_on("holder");
    if (!obstacle && !has_thread) {
        wait_init(&switched);
        has_thread = cost_start_thread(THREAD_NAME, run, NULL, &thread) == 0;
        obstacle = has_thread ? NULL : "its thread could not be started";
    }
    if (obstacle)
        status_off("holder", "%s", obstacle);
    if (obstacle || !samples_start(JP_KIND_HOLDER, options, 0)) {
        holders_stop();
        return;
    }
    const bool has_handler = sampler_start(jni, "runningHolders");
    loans_follow(true);
    pthread_mutex_lock(&lock);
    if (!was_on)
        discard_pending();
    may_signal = has_handler;
    is_on = was_on = true;
    pthread_cond_signal(&switched);
    pthread_mutex_unlock(&lock);
}

void holders_settle(JNIEnv *jni)
{
    pthread_mutex_lock(&lock);
    if (was_on)
        settle(jni);
    else
        discard_pending();
    was_on = is_on;
    loans_follow(is_on);
    wait_places_release();
    pthread_mutex_unlock(&lock);
}
