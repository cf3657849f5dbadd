#include "profilers/cpu_account.h"

#include "jvmpulse/clock.h"
#include "jvmpulse/util.h"

/* Values of `next_sample_cpu_ns` that are not points. A point is at least 1. */
#define CLOSED 0
#define NO_PHASE (-1)

/* In spacings. At a chance, the correction of a thread that runs in bursts is 1 on average. */
#define MIN_CORRECTION (-1)
#define MAX_CORRECTION 3
#define YOUTH 25
/* By chance alone, one wait for a sample in 55 is longer than this many spacings. */
#define LONGEST_USUAL_WAIT 4

#define OVERDUE_NS (200 * JP_NANOS_PER_MILLI)

/* Kernel time is held until this much has gathered, and this many ticks have missed the kernel. */
#define KERNEL_BACKLOG_NS (40 * JP_NANOS_PER_MILLI)
#define KERNEL_MISSED_TICKS 10

void cpu_account_clear(struct cpu_account *account)
{
    account->accounted_cpu_ns = 0;
    account->carryover_ns = 0;
}

bool cpu_account_open(struct cpu_account *account, enum cpu_origin origin, int64_t cpu_ns,
                      int64_t tick_clock_ns, int64_t tick_ns)
{
    const int64_t origin_ns = origin == CPU_FROM_BIRTH ? 0 : cpu_ns;
    const bool has_backlog = cpu_ns - origin_ns > tick_ns;
    if (origin != CPU_CARRY_OVER)
        account->carryover_ns = 0;
    else if (cpu_ns > 0)
        account->carryover_ns += cpu_ns - account->accounted_cpu_ns;
    account->accounted_cpu_ns = origin_ns;

    account->young_since_cpu_ns = has_backlog ? cpu_ns : origin_ns;
    account->young_since_tick_clock_ns = tick_clock_ns;
    account->itimer_signals = 0;
    account->correction_ns = 0;
    account->is_young = true;

    account->next_sample_cpu_ns = NO_PHASE;
    return has_backlog;
}

void cpu_account_close(struct cpu_account *account)
{
    account->next_sample_cpu_ns = CLOSED;
}

bool cpu_account_needs_phase(const struct cpu_account *account, int64_t cpu_ns)
{
    return account->next_sample_cpu_ns == NO_PHASE && cpu_ns > account->accounted_cpu_ns;
}

void cpu_account_set_phase(struct cpu_account *account, const struct cpu_process_account *process,
                           double draw)
{
    const int64_t phase = 1 + (int64_t)(draw * (double)process->period_ns);
    int64_t expected = NO_PHASE;
    atomic_compare_exchange_strong(&account->next_sample_cpu_ns, &expected,
                                   account->accounted_cpu_ns + phase);
}

/* `counted_ns` is the thread's CPU time since it became young, as its chances estimate it. */
static bool update_correction(struct cpu_account *account, int64_t spacing, int64_t cpu_ns,
                              int64_t counted_ns)
{
    const int64_t used = cpu_ns - account->young_since_cpu_ns;
    account->correction_ns =
        JP_MAX(JP_MIN(counted_ns - used, MAX_CORRECTION * spacing), MIN_CORRECTION * spacing);
    account->is_young = used < YOUTH * spacing;
    return !account->is_young;
}

bool cpu_account_count_ticks(struct cpu_account *account, const struct cpu_process_account *process,
                             int64_t cpu_ns, int64_t tick_clock_ns)
{
    const int64_t spacing = process->spacing_ns;
    const int64_t counted = tick_clock_ns - account->young_since_tick_clock_ns;
    /* Under nohz_full the tick clock is exact too, so the first tick is made to count in full. */
    return update_correction(account, spacing, cpu_ns, JP_MAX(counted, spacing));
}

bool cpu_account_count_itimer(struct cpu_account *account,
                              const struct cpu_process_account *process, int64_t cpu_ns,
                              int signals)
{
    const int64_t spacing = process->spacing_ns;
    account->itimer_signals += signals;
    return update_correction(account, spacing, cpu_ns, account->itimer_signals * spacing);
}

static bool is_point(int64_t next_sample_cpu_ns)
{
    return next_sample_cpu_ns > 0;
}

/* How many points the reading has reached, from the one at `first` on. */
static int64_t points_reached(int64_t first, int64_t period, int64_t reading)
{
    return reading < first ? 0 : (reading - first) / period + 1;
}

int64_t cpu_account_next_signal(const struct cpu_account *account, int64_t period_ns,
                                int64_t cpu_ns)
{
    const int64_t point = account->next_sample_cpu_ns;
    if (period_ns == 0 || !is_point(point))
        return 0;
    const int64_t first = point - account->correction_ns;
    return first + points_reached(first, period_ns, cpu_ns) * period_ns;
}

/* A sample works off the carryover with up to half its weight, in either direction. */
static int64_t take_carryover(struct cpu_account *account, struct cpu_process_account *process,
                              int64_t weight)
{
    const int64_t carryover = account->carryover_ns;
    const int64_t part = JP_MAX(JP_MIN(carryover, weight / 2), -weight / 2);
    if (part) {
        process->recorded_ns += part;
        account->carryover_ns -= part;
    }
    return part;
}

/* Takes the points up to `reading`, but no more than fit into `limit_ns`, and some carryover. */
static int64_t take(struct cpu_account *account, struct cpu_process_account *process,
                    int64_t reading, int64_t limit_ns)
{
    const int64_t period = process->period_ns;
    int64_t point = account->next_sample_cpu_ns;
    if (period == 0 || !is_point(point) || reading < point)
        return 0;
    const int64_t weight =
        JP_MIN(points_reached(point, period, reading), limit_ns / period) * period;
    if (!atomic_compare_exchange_strong(&account->next_sample_cpu_ns, &point, point + weight))
        return 0;
    /*
     * The weight counts as recorded before it stops being pending. In the other order, a concurrent
     * cpu_account_take_remainder() could find it in neither sum, and record it a second time.
     */
    process->recorded_ns += weight;
    account->accounted_cpu_ns += weight;
    return weight + take_carryover(account, process, weight);
}

int64_t cpu_account_take(struct cpu_account *account, struct cpu_process_account *process,
                         int64_t cpu_ns)
{
    return take(account, process, cpu_ns + account->correction_ns, INT64_MAX);
}

/*
 * The event does not run on the thread's clock, so its signal may come up to one event period
 * early. The sample also stands for the signals that were ignored during a long sample and the
 * equally long gap after it.
 */
int64_t cpu_account_take_user_time(struct cpu_account *account, struct cpu_process_account *process,
                                   int64_t cpu_ns, int64_t event_period_ns,
                                   int64_t last_sample_cost_ns)
{
    const int64_t ignored = 2 * last_sample_cost_ns;
    return take(account, process, cpu_ns + account->correction_ns + event_period_ns,
                event_period_ns + (ignored > event_period_ns ? ignored : 0));
}

int64_t cpu_account_take_unsampled(struct cpu_account *account, struct cpu_process_account *process,
                                   int64_t cpu_ns)
{
    return take(account, process, cpu_ns, INT64_MAX);
}

int64_t cpu_account_take_remainder(struct cpu_process_account *process, int64_t process_cpu_ns,
                                   int64_t pending_ns, int64_t period_ns)
{
    const int64_t missing = process_cpu_ns - pending_ns - process->recorded_ns;
    const int64_t weight = JP_MAX(missing, 0) / period_ns * period_ns;
    process->recorded_ns += weight;
    return weight;
}

int64_t cpu_account_pending(const struct cpu_account *account, int64_t cpu_ns)
{
    return cpu_ns - account->accounted_cpu_ns + account->carryover_ns;
}

int64_t cpu_account_final_reading(const struct cpu_process_account *process, int64_t cpu_ns)
{
    return cpu_ns - LONGEST_USUAL_WAIT * process->spacing_ns;
}

bool cpu_account_is_overdue(const struct cpu_account *account,
                            const struct cpu_process_account *process, int64_t cpu_ns)
{
    const int64_t usual_wait = LONGEST_USUAL_WAIT * process->spacing_ns;
    return cpu_ns - account->accounted_cpu_ns > process->period_ns + JP_MAX(OVERDUE_NS, usual_wait);
}

/* On a busy machine a thread meets few ticks, so the backlog alone must not end the wait. */
bool cpu_account_holds_kernel_time(const struct cpu_account *account, int64_t cpu_ns,
                                   uint32_t user_ticks)
{
    return cpu_ns - account->accounted_cpu_ns < KERNEL_BACKLOG_NS ||
           user_ticks < KERNEL_MISSED_TICKS;
}
