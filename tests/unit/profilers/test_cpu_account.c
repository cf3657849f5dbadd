#include "profilers/cpu_account.h"

#include "jvmpulse/util.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define MS INT64_C(1000000)
#define PERIOD (10 * MS)
#define TICK (4 * MS)

static struct cpu_process_account new_process(int64_t period)
{
    return (struct cpu_process_account){.period_ns = period, .spacing_ns = TICK};
}

/* A new thread's account, with the first sample point just after `draw` periods. */
static void open_new(struct cpu_account *account, const struct cpu_process_account *process,
                     double draw)
{
    *account = (struct cpu_account){0};
    assert_false(cpu_account_open(account, CPU_FROM_BIRTH, 0, 0, TICK));
    cpu_account_set_phase(account, process, draw);
}

static void restart(struct cpu_account *account, const struct cpu_process_account *process,
                    int64_t cpu, double draw)
{
    cpu_account_close(account);
    assert_false(cpu_account_open(account, CPU_CARRY_OVER, cpu, 0, TICK));
    cpu_account_set_phase(account, process, draw);
}

/* A fixed sequence, so that a failure can be repeated. */
static int64_t random_below(uint64_t *seed, int64_t limit)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int64_t)((*seed >> 24) % (uint64_t)limit);
}

static double random_draw(uint64_t *seed)
{
    return (double)random_below(seed, 1 << 30) / (1 << 30);
}

static void a_sample_weighs_the_points_that_the_clock_has_passed(void **state)
{
    struct cpu_process_account process = new_process(PERIOD);
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    assert_int_equal(cpu_account_take(&account, &process, 5 * MS), 0);
    assert_int_equal(cpu_account_take(&account, &process, 5 * MS + 1), PERIOD);
    assert_int_equal(cpu_account_pending(&account, 6 * MS), -4 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 14 * MS), 0);
    /* Three signals were lost. */
    assert_int_equal(cpu_account_take(&account, &process, 46 * MS), 4 * PERIOD);
    assert_int_equal(process.recorded_ns, 5 * PERIOD);
    assert_int_equal(cpu_account_next_signal(&account, PERIOD, 46 * MS), 55 * MS + 1);
    assert_int_equal(cpu_account_next_signal(&account, PERIOD, 55 * MS + 1), 65 * MS + 1);
}

static void only_an_open_account_with_a_phase_yields_weight(void **state)
{
    struct cpu_process_account process = new_process(PERIOD);
    struct cpu_account account = {0};
    assert_false(cpu_account_needs_phase(&account, 100 * MS));
    cpu_account_set_phase(&account, &process, 0);
    assert_int_equal(cpu_account_take(&account, &process, 100 * MS), 0);

    assert_false(cpu_account_open(&account, CPU_FROM_NOW, 100 * MS, 0, TICK));
    assert_false(cpu_account_needs_phase(&account, 100 * MS));
    assert_true(cpu_account_needs_phase(&account, 101 * MS));
    assert_int_equal(cpu_account_take(&account, &process, 120 * MS), 0);
    assert_int_equal(cpu_account_next_signal(&account, PERIOD, 120 * MS), 0);

    cpu_account_set_phase(&account, &process, 0.5);
    cpu_account_set_phase(&account, &process, 0); /* The loser of a race changes nothing. */
    assert_int_equal(cpu_account_take(&account, &process, 121 * MS), 2 * PERIOD);

    process.period_ns = 0;
    assert_int_equal(cpu_account_take(&account, &process, 200 * MS), 0);
    process.period_ns = PERIOD;
    cpu_account_close(&account);
    assert_int_equal(cpu_account_take(&account, &process, 200 * MS), 0);
}

static void a_thread_that_is_found_late_has_a_backlog(void **state)
{
    struct cpu_process_account process = new_process(PERIOD);
    struct cpu_account account = {0};
    assert_false(cpu_account_open(&account, CPU_FROM_BIRTH, TICK, 0, TICK));
    assert_true(cpu_account_open(&account, CPU_FROM_BIRTH, 300 * MS, 296 * MS, TICK));
    cpu_account_set_phase(&account, &process, 0.5);
    assert_int_equal(cpu_account_take_unsampled(&account, &process, 300 * MS), 300 * MS);
    /* Its youth begins only now. */
    assert_false(cpu_account_count_ticks(&account, &process, 301 * MS, 300 * MS));
    assert_int_equal(account.correction_ns, 3 * MS);
}

static void carryover_changes_a_sample_by_half_its_weight_at_most(void **state)
{
    struct cpu_process_account process = new_process(80 * MS);
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    process.period_ns = PERIOD;
    restart(&account, &process, 12 * MS, 0);
    assert_int_equal(cpu_account_take(&account, &process, 13 * MS), 15 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 23 * MS), 15 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 33 * MS), 12 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 43 * MS), 10 * MS);

    restart(&account, &process, 44 * MS, 0); /* 52 ms are recorded. */
    assert_int_equal(cpu_account_take(&account, &process, 45 * MS), 5 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 55 * MS), 7 * MS);
    assert_int_equal(cpu_account_take(&account, &process, 65 * MS), 10 * MS);
}

static void a_young_thread_is_charged_a_tick_for_each_that_meets_it(void **state)
{
    struct cpu_process_account process = new_process(MS);
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    const int64_t clock_at_chance[] = {2 * MS, 6 * MS, 9 * MS};
    for (int i = 0; i < 3; i++) {
        assert_false(
            cpu_account_count_ticks(&account, &process, clock_at_chance[i], (i + 1) * TICK));
        assert_int_equal(cpu_account_take(&account, &process, clock_at_chance[i]), TICK);
    }
    assert_int_equal(cpu_account_take_unsampled(&account, &process, 12 * MS), 0);

    assert_false(cpu_account_count_ticks(&account, &process, 10 * MS, 20 * TICK));
    assert_int_equal(account.correction_ns, 3 * TICK);
    assert_true(cpu_account_count_ticks(&account, &process, 25 * TICK, 20 * TICK));
    assert_int_equal(account.correction_ns, -TICK);
}

static void under_itimer_only_the_process_timers_signals_are_chances(void **state)
{
    struct cpu_process_account process = {.period_ns = PERIOD, .spacing_ns = PERIOD};
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    assert_false(cpu_account_count_itimer(&account, &process, 7 * MS, 0));
    assert_int_equal(cpu_account_take(&account, &process, 7 * MS), 0);
    assert_false(cpu_account_count_itimer(&account, &process, 8 * MS, 1));
    assert_int_equal(cpu_account_take(&account, &process, 8 * MS), PERIOD);
}

static void a_user_mode_sample_leaves_the_kernels_time_pending(void **state)
{
    struct cpu_process_account process = new_process(MS);
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    assert_int_equal(cpu_account_take_user_time(&account, &process, 50 * MS, MS, MS / 2), MS);
    /* After a sample of 3 ms, the signals of 6 ms were ignored. */
    assert_int_equal(cpu_account_take_user_time(&account, &process, 57 * MS, MS, 3 * MS), 7 * MS);
    assert_true(cpu_account_holds_kernel_time(&account, 57 * MS, 9));
    assert_true(cpu_account_holds_kernel_time(&account, 47 * MS, 10));
    assert_false(cpu_account_holds_kernel_time(&account, 57 * MS, 10));
    assert_int_equal(cpu_account_take(&account, &process, 57 * MS), 49 * MS);
}

static void time_without_signals_becomes_overdue(void **state)
{
    struct cpu_process_account process = new_process(PERIOD);
    struct cpu_account account;
    open_new(&account, &process, 0.5);
    assert_false(cpu_account_is_overdue(&account, &process, 210 * MS));
    assert_true(cpu_account_is_overdue(&account, &process, 211 * MS));
    process.spacing_ns = 100 * MS;
    assert_false(cpu_account_is_overdue(&account, &process, 410 * MS));
    assert_int_equal(cpu_account_final_reading(&process, 410 * MS), 10 * MS);
}

static void the_remainder_is_whole_periods_and_never_negative(void **state)
{
    struct cpu_process_account process = {.recorded_ns = 100 * MS};
    assert_int_equal(cpu_account_take_remainder(&process, 90 * MS, 0, PERIOD), 0);
    assert_int_equal(cpu_account_take_remainder(&process, 150 * MS, 15 * MS, PERIOD), 30 * MS);
    assert_int_equal(cpu_account_take_remainder(&process, 150 * MS, 15 * MS, PERIOD), 0);
}

/* A simulated process, which keeps its own sums of what was used and what was returned. */
struct simulation {
    uint64_t seed;
    struct cpu_process_account process;
    int64_t used;
    int64_t recorded;
    struct simulated_thread {
        struct cpu_account account;
        int64_t cpu;
        int64_t tick_clock;
        int64_t recorded;
    } threads[8];
};

static void record(struct simulation *sim, struct simulated_thread *thread, int64_t weight)
{
    assert_true(weight >= 0);
    thread->recorded += weight;
    sim->recorded += weight;
}

static void draw_phase(struct simulation *sim, struct simulated_thread *thread, int64_t cpu)
{
    if (cpu_account_needs_phase(&thread->account, cpu))
        cpu_account_set_phase(&thread->account, &sim->process, random_draw(&sim->seed));
}

static void take_unsampled(struct simulation *sim, struct simulated_thread *thread, int64_t cpu)
{
    draw_phase(sim, thread, cpu);
    record(sim, thread, cpu_account_take_unsampled(&thread->account, &sim->process, cpu));
}

static void run_for(struct simulation *sim, struct simulated_thread *thread, int64_t nanos)
{
    thread->cpu += nanos;
    thread->tick_clock += (nanos + random_below(&sim->seed, TICK)) / TICK * TICK;
    sim->used += nanos;
}

static void timer_signal(struct simulation *sim, struct simulated_thread *thread)
{
    struct cpu_account *account = &thread->account;
    draw_phase(sim, thread, thread->cpu);
    if (account->is_young)
        cpu_account_count_ticks(account, &sim->process, thread->cpu, thread->tick_clock);
    record(sim, thread, cpu_account_take(account, &sim->process, thread->cpu));
    /* Apart from the carryover, less than a period is left. */
    if (account->next_sample_cpu_ns > 0)
        assert_true(thread->cpu + account->correction_ns - account->accounted_cpu_ns <
                    sim->process.period_ns);
}

static void end_sampling(struct simulation *sim, struct simulated_thread *thread)
{
    take_unsampled(sim, thread, cpu_account_final_reading(&sim->process, thread->cpu));
    cpu_account_close(&thread->account);
}

/* The new thread takes over the account, and may have run before it is found. */
static void replace_thread(struct simulation *sim, struct simulated_thread *thread)
{
    end_sampling(sim, thread);
    thread->cpu = thread->tick_clock = thread->recorded = 0;
    run_for(sim, thread, random_below(&sim->seed, 3 * TICK));
    if (cpu_account_open(&thread->account, CPU_FROM_BIRTH, thread->cpu, thread->tick_clock, TICK))
        take_unsampled(sim, thread, thread->cpu);
}

/* The threads go on running while the engine is stopped. */
static void change_period(struct simulation *sim)
{
    for (size_t i = 0; i < JP_COUNT(sim->threads); i++)
        end_sampling(sim, &sim->threads[i]);
    sim->process.period_ns = MS << random_below(&sim->seed, 8);
    for (size_t i = 0; i < JP_COUNT(sim->threads); i++) {
        struct simulated_thread *thread = &sim->threads[i];
        run_for(sim, thread, random_below(&sim->seed, MS));
        record(sim, thread, cpu_account_take(&thread->account, &sim->process, thread->cpu));
        cpu_account_open(&thread->account, CPU_CARRY_OVER, thread->cpu, thread->tick_clock, TICK);
    }
}

static void reconcile(struct simulation *sim)
{
    int64_t pending = 0;
    for (size_t i = 0; i < JP_COUNT(sim->threads); i++)
        pending += cpu_account_pending(&sim->threads[i].account, sim->threads[i].cpu);
    const int64_t period = sim->process.period_ns;
    const int64_t remainder = cpu_account_take_remainder(&sim->process, sim->used, pending, period);
    sim->recorded += remainder;
    const int64_t missing = sim->used - sim->recorded - pending;
    assert_true(missing < period);
    assert_true(missing >= 0 || remainder == 0);
}

static void random_event(struct simulation *sim)
{
    struct simulated_thread *thread =
        &sim->threads[random_below(&sim->seed, JP_COUNT(sim->threads))];
    const int64_t event = random_below(&sim->seed, 100);
    if (event < 45)
        run_for(sim, thread, random_below(&sim->seed, event < 3 ? 300 * MS : 2 * TICK));
    else if (event < 75 || (event < 90 && sim->process.period_ns >= TICK))
        timer_signal(sim, thread);
    else if (event < 90) /* Only periods shorter than a tick have a user-mode event. */
        record(sim, thread,
               cpu_account_take_user_time(&thread->account, &sim->process, thread->cpu,
                                          sim->process.period_ns, random_below(&sim->seed, TICK)));
    else if (event < 93)
        take_unsampled(sim, thread, thread->cpu);
    else if (event < 96)
        replace_thread(sim, thread);
    else if (event < 97)
        change_period(sim);
    else
        reconcile(sim);
}

static void recorded_plus_pending_is_the_time_used_in_any_order_of_events(void **state)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct simulation sim = {.seed = seed, .process = new_process(PERIOD)};
        for (size_t i = 0; i < JP_COUNT(sim.threads); i++)
            cpu_account_open(&sim.threads[i].account, CPU_FROM_BIRTH, 0, 0, TICK);
        for (int step = 0; step < 10000; step++) {
            random_event(&sim);
            assert_int_equal(sim.process.recorded_ns, sim.recorded);
            for (size_t i = 0; i < JP_COUNT(sim.threads); i++) {
                const struct simulated_thread *thread = &sim.threads[i];
                assert_int_equal(thread->recorded +
                                     cpu_account_pending(&thread->account, thread->cpu),
                                 thread->cpu);
            }
        }
        reconcile(&sim);
        assert_in_range(sim.recorded, sim.used - sim.used / 50, sim.used + sim.used / 50);
    }
}

/*
 * The weight that samples give to threads that each run for `life` in one piece, as a percentage
 * of the truth. The threads' starts are spread evenly over a tick, and their phases over a period.
 */
static int64_t percent_sampled(int64_t life, bool with_correction)
{
    const int steps = 40;
    struct cpu_process_account process = new_process(PERIOD);
    for (int phase = 0; phase < steps; phase++) {
        for (int start = 0; start < steps; start++) {
            struct cpu_account account;
            open_new(&account, &process, (phase + 0.5) / steps);
            int64_t tick_clock = 0;
            for (int64_t cpu = TICK * start / steps + 1; cpu <= life; cpu += TICK) {
                tick_clock += TICK;
                if (with_correction)
                    cpu_account_count_ticks(&account, &process, cpu, tick_clock);
                cpu_account_take(&account, &process, cpu);
            }
        }
    }
    return 100 * process.recorded_ns / (life * steps * steps);
}

static void threads_shorter_than_a_period_get_their_true_weight_in_the_sum(void **state)
{
    for (int64_t life = MS / 2; life < PERIOD; life += MS / 2)
        assert_int_equal(percent_sampled(life, true), 100);
    /* The clock alone would lose the time after each thread's last tick. */
    assert_in_range(percent_sampled(TICK, false), 45, 55);
}

#define RACE_STEPS 200000

struct race {
    struct cpu_process_account process;
    struct cpu_account account;
    _Atomic int64_t cpu;
    _Atomic int64_t returned;
};

static void *take_repeatedly(void *argument)
{
    struct race *race = argument;
    for (int i = 0; i < RACE_STEPS; i++) {
        race->cpu += PERIOD;
        race->returned += cpu_account_take(&race->account, &race->process, race->cpu);
    }
    return NULL;
}

static void two_takers_never_record_a_point_twice(void **state)
{
    struct race race = {.process = new_process(PERIOD)};
    open_new(&race.account, &race.process, 0.5);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, take_repeatedly, &race), 0);
    take_repeatedly(&race);
    pthread_join(other, NULL);
    race.returned += cpu_account_take(&race.account, &race.process, race.cpu);
    assert_int_equal(race.returned, PERIOD * 2 * RACE_STEPS);
    assert_int_equal(race.process.recorded_ns, race.returned);
    assert_int_equal(cpu_account_pending(&race.account, race.cpu), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_weighs_the_points_that_the_clock_has_passed),
        cmocka_unit_test(only_an_open_account_with_a_phase_yields_weight),
        cmocka_unit_test(a_thread_that_is_found_late_has_a_backlog),
        cmocka_unit_test(carryover_changes_a_sample_by_half_its_weight_at_most),
        cmocka_unit_test(a_young_thread_is_charged_a_tick_for_each_that_meets_it),
        cmocka_unit_test(under_itimer_only_the_process_timers_signals_are_chances),
        cmocka_unit_test(a_user_mode_sample_leaves_the_kernels_time_pending),
        cmocka_unit_test(time_without_signals_becomes_overdue),
        cmocka_unit_test(the_remainder_is_whole_periods_and_never_negative),
        cmocka_unit_test(recorded_plus_pending_is_the_time_used_in_any_order_of_events),
        cmocka_unit_test(threads_shorter_than_a_period_get_their_true_weight_in_the_sum),
        cmocka_unit_test(two_takers_never_record_a_point_twice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
