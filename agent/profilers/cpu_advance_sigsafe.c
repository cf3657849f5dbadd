#include "profilers/cpu_advance.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"
#include "profilers/sampler.h"

/* In spacings. At a chance, the advance of a thread that runs in brief turns is 1 on average. */
#define LEAST_ADVANCE (-1)
#define MOST_ADVANCE 3
#define YOUTH 25

static struct account {
    _Atomic bool is_young;
    _Atomic int64_t origin;
    _Atomic int64_t tick_clock_at_origin;
    _Atomic int64_t itimer_signals;
    _Atomic int64_t advance;
} accounts[THREADS_MAX];

/* The kernel's encoding of the clock that gains a whole tick at each that finds the thread running.
 */
static int64_t read_tick_clock(const struct thread *thread)
{
    return jp_clock_nanos((clockid_t)(~(uint32_t)thread->tid << 3 | 4));
}

void cpu_advance_start(const struct thread *thread, int64_t origin)
{
    struct account *account = &accounts[thread_slot(thread)];
    account->origin = origin;
    account->tick_clock_at_origin = read_tick_clock(thread);
    account->itimer_signals = 0;
    account->advance = 0;
    account->is_young = true;
}

/* Under nohz_full the tick clock is exact too, so the first tick is made to count in full. */
static int64_t count_chances(const struct thread *thread, struct account *account, int signo)
{
    if (sampler.follows_ticks)
        return JP_MAX(read_tick_clock(thread) - account->tick_clock_at_origin, sampler.spacing);
    account->itimer_signals += signo != sampler.signal;
    return account->itimer_signals * sampler.spacing;
}

bool cpu_advance_update(struct thread *thread, int signo, int64_t cpu_now)
{
    struct account *account = &accounts[thread_slot(thread)];
    sampler_draw_due(thread, account->origin);
    if (!account->is_young)
        return false;
    const int64_t spacing = sampler.spacing;
    const int64_t used = cpu_now - account->origin;
    const int64_t ahead = count_chances(thread, account, signo) - used;
    account->advance = JP_MAX(JP_MIN(ahead, MOST_ADVANCE * spacing), LEAST_ADVANCE * spacing);
    account->is_young = used < YOUTH * spacing;
    return !account->is_young;
}

int64_t cpu_advance(const struct thread *thread)
{
    return accounts[thread_slot(thread)].advance;
}
